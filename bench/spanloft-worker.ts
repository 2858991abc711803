import worker from "../src/index.ts";
import { metered } from "./metered.ts";

export default metered(worker.fetch);
