// The floor of a list: the least that a server must do to answer from the rows of 100 traces.
//
// One statement walks the index, looks for each trace's feedback and edited tags, and prints the whole
// answer, which the Worker passes on unread. Previews are plain text. There is no key, filter, page
// token or limit on memory.

/** Reads a figure from the JSON text that a trace's metadata has under this key. */
const figure = (key: string, name: string): string =>
  `value ->> '$.trace_metadata."mlflow.trace.${key}"' ->> '${name}'`;
const TOKENS = ["input_tokens", "output_tokens", "total_tokens"];
const COSTS = ["input", "output", "total"];

/** Fills the rows from an answer of Spanloft's, so that both servers list the same traces. */
export const INSERT_LISTED = `INSERT INTO traces (trace_id, start_ms, end_ms, state, name, tags,
    request_preview, response_preview, session, user, ${TOKENS}, ${COSTS.map((name) => `${name}_picodollars`)},
    received_ms, experiment_id, content_bytes, span_count, has_orphans, unpriced_calls, unattributed_tokens, lead_rank)
  SELECT unhex(substr(value ->> 'trace_id', 4)), unixepoch(value ->> 'request_time', 'subsec') * 1000,
    (unixepoch(value ->> 'request_time', 'subsec') + (value ->> 'execution_duration')) * 1000,
    value ->> 'state', value ->> '$.tags."mlflow.traceName"',
    json_remove(value -> 'tags', '$."mlflow.traceName"', '$."mlflow.artifactLocation"', '$."mlflow.trace.spansLocation"'),
    value ->> 'request_preview', value ->> 'response_preview',
    value ->> '$.trace_metadata."mlflow.trace.session"', value ->> '$.trace_metadata."mlflow.trace.user"',
    ${TOKENS.map((name) => figure("tokenUsage", name))},
    ${COSTS.map((name) => `round((${figure("cost", `${name}_cost`)}) * 1e12)`)},
    0, 0, 0, 0, 0, 0, 0, x'00'
  FROM json_each(?1, '$.traces')`;

const TRACE = `concat('{"trace_id":"tr-', id,
  '","trace_location":{"type":"MLFLOW_EXPERIMENT","mlflow_experiment":{"experiment_id":"0"}},"request_time":"',
  strftime('%FT%R:%fZ', start_ms / 1e3, 'unixepoch'), '","execution_duration":"', (end_ms - start_ms) / 1e3,
  's","state":"', state, '","request_preview":', json_quote(request_preview),
  ',"response_preview":', json_quote(response_preview),
  ',"trace_metadata":{"mlflow.trace_schema.version":"3","mlflow.trace.session":', json_quote(session),
  ',"mlflow.trace.user":', json_quote(user),
  ',"mlflow.trace.tokenUsage":"{\\"input_tokens\\": ', input_tokens, ', \\"output_tokens\\": ', output_tokens,
  ', \\"total_tokens\\": ', total_tokens, '}","mlflow.trace.cost":"{\\"input_cost\\": ', input_picodollars / 1e12,
  ', \\"output_cost\\": ', output_picodollars / 1e12, ', \\"total_cost\\": ', total_picodollars / 1e12,
  '}"},"tags":', rtrim(tags, '}'), ',"mlflow.traceName":', json_quote(name),
  ',"mlflow.artifactLocation":"mlflow-artifacts:/0/traces/tr-', id,
  '/artifacts","mlflow.trace.spansLocation":"TRACKING_STORE"',
  (SELECT group_concat(value) FROM labels WHERE trace_id = t.trace_id), '}',
  (SELECT group_concat(value) FROM assessments WHERE trace_id = t.trace_id), '}')`;

export const SELECT_LIST = `SELECT concat('{"traces":[', group_concat(${TRACE}), ']}') AS answer
  FROM (SELECT *, lower(hex(trace_id)) AS id FROM traces WHERE experiment_id = 0 ORDER BY start_ms DESC LIMIT 100) t`;
