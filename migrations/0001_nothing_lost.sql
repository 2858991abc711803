DROP INDEX `assessments_early`;--> statement-breakpoint
ALTER TABLE `assessments` ADD `early_by` text;--> statement-breakpoint
CREATE INDEX `assessments_overriding` ON `assessments` (`chain`) WHERE overrides IS NOT NULL;--> statement-breakpoint
CREATE INDEX `assessments_early` ON `assessments` (`early_by`,`early_ms`) WHERE early_ms IS NOT NULL;--> statement-breakpoint
DROP INDEX `labels_early`;--> statement-breakpoint
ALTER TABLE `labels` ADD `early_by` text;--> statement-breakpoint
CREATE INDEX `labels_early` ON `labels` (`early_by`,`early_ms`) WHERE early_ms IS NOT NULL;--> statement-breakpoint
ALTER TABLE `objects` ADD `damage` text;--> statement-breakpoint
CREATE INDEX `objects_damaged` ON `objects` (`id`) WHERE damage IS NOT NULL;--> statement-breakpoint
ALTER TABLE `experiments` ADD `deleted_ms` integer;--> statement-breakpoint
ALTER TABLE `experiments` ADD `is_purged` integer DEFAULT false NOT NULL;--> statement-breakpoint
-- The time in which a deleted experiment can be restored starts with this upgrade.
UPDATE experiments SET deleted_ms = unixepoch() * 1000 WHERE is_deleted;--> statement-breakpoint
-- Traces without spans become due for the archive.
UPDATE traces SET archived_revision = -1 WHERE revision = 0;--> statement-breakpoint
-- A trace that one span dated to before 2015 takes the start of its other spans.
UPDATE traces SET start_ms = coalesce((
  SELECT min(start_ns) / 1000000 FROM spans
  WHERE trace_key = traces.key AND start_ns / 1000000 BETWEEN 1420070400000 AND 4102444800000), start_ms)
WHERE start_ms BETWEEN 1 AND 1420070399999 AND NOT stated & 1;--> statement-breakpoint
-- Manifests are written again if they may describe a trace that no longer leads to them, or may
-- lack a cost that a call got from a later ancestor.
UPDATE records SET changes = changes + 1 WHERE family IN (
  SELECT p.family FROM packs p CROSS JOIN json_each(p.trace_keys) held LEFT JOIN traces t ON t.key = held.value
  WHERE t.key IS NULL OR json_array_length(t.ranges) > 1 OR t.ranges ->> '$[0][0]' IS NOT p.id);--> statement-breakpoint
-- Rows that already wait for their traces take the room of no key.
UPDATE assessments SET early_by = '' WHERE early_ms IS NOT NULL;--> statement-breakpoint
UPDATE labels SET early_by = '' WHERE early_ms IS NOT NULL;--> statement-breakpoint
-- A pass's failure is kept beside its outcome, so that it outlasts the start of the next.
UPDATE server_state SET value = json_set(value, '$.error', value ->> '$.outcome.error') WHERE key = 'last pass';
