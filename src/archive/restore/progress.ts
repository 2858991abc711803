import { State } from "../../store/control/state.ts";

export interface Progress {
  from: string;
  stage: number;
  /** Each key up to this one, in this stage, is done. */
  after: string;
  experiments: number;
  runs: number;
  packs: number;
  traces: number;
  /** What could not be read. It stays in the bucket. */
  problems: string[];
}

/** This exists only while a restore is under way. */
export const RESTORE = new State<Progress>("restore");
