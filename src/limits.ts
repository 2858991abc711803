export const KiB = 1024;
export const MiB = 1024 * KiB;

/** The limits that users meet. docs/limits.md lists the same ones. */
export const limits = {
  protobufBodyBytes: 32 * MiB,
  jsonBodyBytes: 16 * MiB,
  apiBodyBytes: 1 * MiB,
  nesting: 100,
  /** A resource is stored with each of its traces, so a huge one multiplies the work. */
  repeatedResourceBytes: 512 * MiB,
  /** Request bodies held at once by one isolate, which has 128 MB for everything. */
  bytesInFlight: 48 * MiB,
  readableSpans: 200_000,
  pageSize: 500,
  experimentsInSearch: 100,
  previewChars: 1000,
  /** Span names, types, models and providers in the index, and experiment names. */
  nameChars: 500,
  /** Tag keys, sessions, users, and assessment names and sources. */
  keyChars: 250,
  traceTagChars: 8000,
  traceTagsChars: 24_000,
  experimentTagChars: 20_000,
  prices: 500,
  explanationChars: 100_000,
  tracesSearchedByResponseId: 2000,
  /** Assessments that wait for their trace, and how long they do. */
  earlyAssessments: 20_000,
  earlyAssessmentDays: 7,
} as const;
