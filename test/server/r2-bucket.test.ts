import { bucketContract } from "../support/bucket-contract.ts";

bucketContract(() => ({}));
