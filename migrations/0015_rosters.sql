-- The table is made anew, since the order of its columns matters to the time of a query.
-- Without one of their triggers, the next pass makes all digests again.
DROP TRIGGER IF EXISTS `digests_traces_insert`;--> statement-breakpoint
DROP TABLE `digests`;--> statement-breakpoint
CREATE TABLE `digests` (
	`id` integer PRIMARY KEY NOT NULL,
	`experiment_id` integer NOT NULL,
	`hour` integer NOT NULL,
	`stamp` text NOT NULL,
	`sizes` blob NOT NULL,
	`short` blob NOT NULL,
	`binned` blob NOT NULL,
	`rosters` blob,
	`long` blob NOT NULL,
	`quarters` blob
);
--> statement-breakpoint
CREATE UNIQUE INDEX `digests_by_hour` ON `digests` (`experiment_id`,`hour`);
