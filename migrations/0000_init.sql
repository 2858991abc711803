CREATE TABLE `assessments` (
	`sequence` integer PRIMARY KEY NOT NULL,
	`trace_id` blob NOT NULL,
	`id` text NOT NULL,
	`chain` text NOT NULL,
	`overrides` text,
	`span_id` text,
	`name` text NOT NULL,
	`kind` text NOT NULL,
	`source_type` text NOT NULL,
	`source_id` text,
	`created_ms` integer NOT NULL,
	`updated_ms` integer NOT NULL,
	`early_ms` integer,
	`early_for` integer,
	`value` text NOT NULL,
	`error` text,
	`rationale` text,
	`metadata` text NOT NULL,
	`session` text GENERATED ALWAYS AS (metadata ->> '$."mlflow.trace.session"') VIRTUAL,
	CONSTRAINT "assessment_size" CHECK(coalesce(length(CAST(value AS BLOB)), 0) + coalesce(length(CAST(metadata AS BLOB)), 0) + coalesce(length(CAST(error AS BLOB)), 0) + coalesce(length(CAST(rationale AS BLOB)), 0) <= 1048576)
);
--> statement-breakpoint
CREATE UNIQUE INDEX `assessments_by_trace` ON `assessments` (`trace_id`,`id`);--> statement-breakpoint
CREATE INDEX `assessments_early` ON `assessments` (`early_ms`) WHERE early_ms IS NOT NULL;--> statement-breakpoint
CREATE INDEX `assessments_by_session` ON `assessments` (`session`) WHERE session IS NOT NULL;--> statement-breakpoint
CREATE TABLE `labels` (
	`trace_id` blob NOT NULL,
	`kind` text NOT NULL,
	`key` text NOT NULL,
	`value` text,
	`early_ms` integer,
	`early_for` integer,
	PRIMARY KEY(`trace_id`, `kind`, `key`)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE INDEX `labels_by_link` ON `labels` (`key`) WHERE kind <> 'tag';--> statement-breakpoint
CREATE INDEX `labels_early` ON `labels` (`early_ms`) WHERE early_ms IS NOT NULL;--> statement-breakpoint
CREATE TABLE `objects` (
	`id` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`kind` text NOT NULL,
	`family` text NOT NULL,
	`state` text NOT NULL,
	`is_settled` integer DEFAULT false NOT NULL,
	`archive_url` text NOT NULL,
	`path` text NOT NULL,
	`size` integer NOT NULL,
	`created_ms` integer NOT NULL
);
--> statement-breakpoint
CREATE INDEX `objects_by_family` ON `objects` (`family`);--> statement-breakpoint
CREATE INDEX `objects_unsettled` ON `objects` (`created_ms`) WHERE state <> 'live';--> statement-breakpoint
CREATE TABLE `packs` (
	`id` integer PRIMARY KEY NOT NULL,
	`family` text NOT NULL,
	`holes` text DEFAULT '[]' NOT NULL,
	`trace_keys` text NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `packs_family_unique` ON `packs` (`family`);--> statement-breakpoint
CREATE TABLE `records` (
	`family` text PRIMARY KEY NOT NULL,
	`changes` integer DEFAULT 1 NOT NULL,
	`saved` integer DEFAULT 0 NOT NULL
) WITHOUT ROWID;
--> statement-breakpoint
CREATE INDEX `records_unsaved` ON `records` (`family`) WHERE changes > saved;--> statement-breakpoint
CREATE TABLE `tombstones` (
	`path` text PRIMARY KEY NOT NULL,
	`archive_url` text NOT NULL,
	`trace_ids` text NOT NULL,
	`families` text NOT NULL,
	`state` text NOT NULL,
	`created_ms` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `run_metrics` (
	`run_id` text NOT NULL,
	`key` text NOT NULL,
	`step` integer NOT NULL,
	`timestamp_ms` integer NOT NULL,
	`value` text NOT NULL,
	PRIMARY KEY(`run_id`, `key`, `step`, `timestamp_ms`, `value`)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `runs` (
	`id` text PRIMARY KEY NOT NULL,
	`experiment_id` integer NOT NULL,
	`user_id` text NOT NULL,
	`status` text NOT NULL,
	`start_ms` integer NOT NULL,
	`end_ms` integer,
	`is_deleted` integer DEFAULT false NOT NULL,
	`tags` text NOT NULL,
	`params` text DEFAULT '{}' NOT NULL,
	`metrics` text DEFAULT '{}' NOT NULL,
	`point_count` integer DEFAULT 0 NOT NULL,
	`inputs` text DEFAULT '{}' NOT NULL,
	FOREIGN KEY (`experiment_id`) REFERENCES `experiments`(`id`) ON UPDATE no action ON DELETE no action,
	CONSTRAINT "run_size" CHECK(coalesce(length(CAST(tags AS BLOB)), 0) + coalesce(length(CAST(params AS BLOB)), 0) + coalesce(length(CAST(metrics AS BLOB)), 0) + coalesce(length(CAST(inputs AS BLOB)), 0) <= 1048576),
	CONSTRAINT "run_points" CHECK(point_count <= 100000)
);
--> statement-breakpoint
CREATE INDEX `runs_by_start` ON `runs` (`experiment_id`,`start_ms`);--> statement-breakpoint
CREATE TABLE `api_keys` (
	`hash` text PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`name` text NOT NULL,
	`scopes` text NOT NULL,
	`experiment_id` integer,
	`created_ms` integer NOT NULL,
	FOREIGN KEY (`experiment_id`) REFERENCES `experiments`(`id`) ON UPDATE no action ON DELETE no action
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `experiment_tags` (
	`experiment_id` integer NOT NULL,
	`key` text NOT NULL,
	`value` text NOT NULL,
	`set_ms` integer NOT NULL,
	PRIMARY KEY(`experiment_id`, `key`),
	FOREIGN KEY (`experiment_id`) REFERENCES `experiments`(`id`) ON UPDATE no action ON DELETE no action
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `experiments` (
	`id` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`name` text NOT NULL,
	`artifact_location` text,
	`created_ms` integer NOT NULL,
	`updated_ms` integer NOT NULL,
	`is_deleted` integer DEFAULT false NOT NULL,
	`policy` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `experiments_name_unique` ON `experiments` (`name`);--> statement-breakpoint
CREATE TABLE `prices` (
	`model` text NOT NULL,
	`provider` text NOT NULL,
	`since_ms` integer NOT NULL,
	`input` real NOT NULL,
	`output` real NOT NULL,
	`cache_read` real,
	`cache_write` real,
	`cache_write_hour` real,
	PRIMARY KEY(`model`, `provider`, `since_ms`)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `server_state` (
	`key` text PRIMARY KEY NOT NULL,
	`value` text NOT NULL
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `content_parts` (
	`upload_id` text NOT NULL,
	`part` integer NOT NULL,
	`data` blob NOT NULL,
	PRIMARY KEY(`upload_id`, `part`)
);
--> statement-breakpoint
CREATE TABLE `contents` (
	`id` integer PRIMARY KEY NOT NULL,
	`codec` text NOT NULL,
	`span_count` integer NOT NULL,
	`raw_size` integer NOT NULL,
	`stored_size` integer NOT NULL,
	`has_escapes` integer NOT NULL,
	`sketch` blob NOT NULL,
	`upload_id` text,
	`data` blob,
	CONSTRAINT "content_is_somewhere" CHECK(data IS NOT NULL OR upload_id IS NOT NULL)
);
--> statement-breakpoint
CREATE TABLE `spans` (
	`trace_key` integer NOT NULL,
	`span_id` blob NOT NULL,
	`revision` integer NOT NULL,
	`size` integer NOT NULL,
	`checksum` integer NOT NULL,
	`fidelity` integer NOT NULL,
	`parent_id` blob,
	`start_ns` bigint NOT NULL,
	`end_ns` bigint NOT NULL,
	`status` integer NOT NULL,
	`name` text NOT NULL,
	`type` text,
	`model` text,
	`provider` text,
	`response_hash` integer,
	`log_level` integer,
	`first_event` text,
	`input_tokens` integer,
	`output_tokens` integer,
	`total_tokens` integer,
	`cache_read_tokens` integer,
	`cache_write_tokens` integer,
	`cache_write_hour_tokens` integer,
	`reasoning_tokens` integer,
	`input_picodollars` integer,
	`output_picodollars` integer,
	`total_picodollars` integer,
	`cost_is_stated` integer NOT NULL,
	`counted` integer NOT NULL,
	`inherited_model` text,
	`inherited_provider` text,
	PRIMARY KEY(`trace_key`, `span_id`)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `traces` (
	`key` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`trace_id` blob NOT NULL,
	`experiment_id` integer NOT NULL,
	`revision` integer DEFAULT 1 NOT NULL,
	`totals_revision` integer DEFAULT 1 NOT NULL,
	`archived_revision` integer DEFAULT 0 NOT NULL,
	`archival_failed` integer DEFAULT false NOT NULL,
	`stage` integer GENERATED ALWAYS AS ((revision > archived_revision) << archival_failed) VIRTUAL,
	`edits` integer DEFAULT 0 NOT NULL,
	`received_ms` integer NOT NULL,
	`content_bytes` integer NOT NULL,
	`start_ms` integer NOT NULL,
	`end_ms` integer NOT NULL,
	`span_count` integer NOT NULL,
	`has_orphans` integer NOT NULL,
	`input_tokens` integer,
	`output_tokens` integer,
	`total_tokens` integer,
	`cache_read_tokens` integer,
	`cache_write_tokens` integer,
	`cache_write_hour_tokens` integer,
	`reasoning_tokens` integer,
	`input_picodollars` integer,
	`output_picodollars` integer,
	`total_picodollars` integer,
	`unpriced_calls` integer NOT NULL,
	`unattributed_tokens` integer NOT NULL,
	`session_rank` blob,
	`session` text,
	`user_rank` blob,
	`user` text,
	`lead_rank` blob NOT NULL,
	`state` text NOT NULL,
	`name` text NOT NULL,
	`tags` text NOT NULL,
	`request_preview` blob,
	`response_preview` blob,
	`ranges` text DEFAULT '[]' NOT NULL,
	`stated` integer DEFAULT 0 NOT NULL,
	`is_open` integer GENERATED ALWAYS AS (lead_rank >= x'01' AND NOT stated & 4) VIRTUAL NOT NULL,
	`stated_tags` text,
	`stated_totals` text,
	`stated_span_count` integer,
	`metadata` text,
	`client_request_id` text,
	FOREIGN KEY (`experiment_id`) REFERENCES `experiments`(`id`) ON UPDATE no action ON DELETE no action,
	CONSTRAINT "trace_size" CHECK(coalesce(length(CAST(stated_tags AS BLOB)), 0) + coalesce(length(CAST(metadata AS BLOB)), 0) <= 1048576)
);
--> statement-breakpoint
CREATE UNIQUE INDEX `traces_by_id` ON `traces` (`trace_id`);--> statement-breakpoint
CREATE INDEX `traces_by_start` ON `traces` (`experiment_id`,`start_ms`,`trace_id`,`end_ms`,`is_open`,`state`,`span_count`,`input_tokens`,`output_tokens`,`total_tokens`,`total_picodollars`);--> statement-breakpoint
CREATE INDEX `traces_by_age` ON `traces` (`experiment_id`,`stage`,`received_ms`);--> statement-breakpoint
CREATE INDEX `traces_by_session` ON `traces` (`experiment_id`,`session`,`start_ms`) WHERE session IS NOT NULL;--> statement-breakpoint
CREATE INDEX `traces_stale` ON `traces` (`experiment_id`) WHERE totals_revision < revision;--> statement-breakpoint
CREATE TABLE `uploads` (
	`id` text PRIMARY KEY NOT NULL,
	`started_ms` integer NOT NULL
);
--> statement-breakpoint
INSERT INTO `experiments` (`id`, `name`, `created_ms`, `updated_ms`)
VALUES (0, 'Default', unixepoch() * 1000, unixepoch() * 1000);
