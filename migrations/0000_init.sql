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
	`value` text NOT NULL,
	`error` text,
	`rationale` text,
	`metadata` text NOT NULL,
	CONSTRAINT "assessment_size" CHECK(length(CAST(value || metadata || coalesce(error, '') || coalesce(rationale, '') AS BLOB)) <= 1048576)
);
--> statement-breakpoint
CREATE UNIQUE INDEX `assessments_by_trace` ON `assessments` (`trace_id`,`id`);--> statement-breakpoint
CREATE INDEX `assessments_early` ON `assessments` (`early_ms`) WHERE early_ms IS NOT NULL;--> statement-breakpoint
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
	`upload_id` text,
	`data` blob,
	CONSTRAINT "content_is_somewhere" CHECK(data IS NOT NULL OR upload_id IS NOT NULL)
);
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
	`created_ms` integer NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `experiments_name_unique` ON `experiments` (`name`);--> statement-breakpoint
CREATE TABLE `packs` (
	`id` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`state` text NOT NULL,
	`archive_url` text NOT NULL,
	`path` text NOT NULL,
	`size` integer NOT NULL,
	`created_ms` integer NOT NULL
);
--> statement-breakpoint
CREATE INDEX `packs_unsettled` ON `packs` (`created_ms`) WHERE state <> 'live';--> statement-breakpoint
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
CREATE TABLE `spans` (
	`trace_key` integer NOT NULL,
	`span_id` blob NOT NULL,
	`revision` integer NOT NULL,
	`size` integer NOT NULL,
	`checksum` integer NOT NULL,
	`parent_id` blob,
	`start_ns` bigint NOT NULL,
	`end_ns` bigint NOT NULL,
	`status` integer NOT NULL,
	`name` text NOT NULL,
	`type` text,
	`model` text,
	`provider` text,
	`response_hash` integer,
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
	`request_preview` text,
	`response_preview` text,
	`ranges` text DEFAULT '[]' NOT NULL,
	FOREIGN KEY (`experiment_id`) REFERENCES `experiments`(`id`) ON UPDATE no action ON DELETE no action
);
--> statement-breakpoint
CREATE UNIQUE INDEX `traces_by_id` ON `traces` (`trace_id`);--> statement-breakpoint
CREATE INDEX `traces_by_start` ON `traces` (`experiment_id`,`start_ms`);--> statement-breakpoint
CREATE INDEX `traces_unarchived` ON `traces` (`experiment_id`,`received_ms`) WHERE revision > archived_revision;--> statement-breakpoint
CREATE TABLE `uploads` (
	`id` text PRIMARY KEY NOT NULL,
	`started_ms` integer NOT NULL
);
--> statement-breakpoint
INSERT INTO `experiments` (`id`, `name`, `created_ms`) VALUES (0, 'Default', unixepoch() * 1000);
