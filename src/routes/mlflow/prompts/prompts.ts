import { z } from "zod";
import { refuseDuringRestore } from "../../../archive/restore/progress.ts";
import { Fault } from "../../../model/fault.ts";
import { PROMPT_TAGS } from "../../../model/prompt.ts";
import { searchList } from "../../../read/lists.ts";
import { promptSubject } from "../../../store/control/prompts/fields.ts";
import {
  addPromptLinks,
  deletePrompt,
  getPrompt,
  loadLatestVersions,
  PROMPTS,
  setAlias,
  setPromptLinks,
} from "../../../store/control/prompts/prompts.ts";
import { type Call, endpoint } from "../../endpoint.ts";
import { pageOf, pageToken, questionOf } from "../../paging.ts";
import { message, validate } from "../../request.ts";
import { timesOf } from "../imported.ts";
import { byKey } from "../tags.ts";
import {
  asksForPrompts,
  checkIsPrompt,
  checkStaysPrompt,
  creationFields,
  LOADERS,
  name,
  openPrompt,
  parseLinks,
  screenOf,
  searchRequest,
  tag,
  version,
  versionNotFound,
} from "./request.ts";
import { promptShape, versionShape } from "./shape.ts";

const REGISTRY = "/api/2.0/mlflow/registered-models";

const newName = name.regex(/^[\w.-]+$/, "expected letters, digits and any of _ - .");
const alias = z
  .string()
  .regex(/^[\p{L}\p{N}_-]{1,255}$/u, "expected up to 255 letters, digits, _ and -");
const newAlias = alias.refine(
  (text) => !/^(?:latest|v\d+)$/i.test(text),
  "'latest' and names such as 'v1' are reserved",
);

export const promptEndpoints = [
  endpoint(`POST ${REGISTRY}/create`, ["author"], {
    body: message({ name, ...creationFields }),
    async handle(call) {
      const { access, control, body } = call;
      const { [PROMPT_TAGS.links]: links, ...tags } = body.tags;
      checkIsPrompt(tags);
      validate(body, z.object({ name: newName }));
      const experimentIds = access.linksOfNew(parseLinks(links));
      const [screen] = await Promise.all([
        screenOf(call, { experimentIds }),
        refuseDuringRestore(control),
      ]);
      const row = {
        id: crypto.randomUUID(),
        name: body.name,
        ...timesOf(body.creation_timestamp, body.last_updated_timestamp),
        description: screen.redact(body.description),
        tags: screen.tags(tags),
        aliases: {},
        experimentIds,
        lastVersion: 0,
      };
      return { registered_model: promptShape(await PROMPTS.create(control, row, `'${row.name}'`)) };
    },
  }),
  endpoint(`GET ${REGISTRY}/get`, LOADERS, {
    query: message({ name }),
    async handle({ control, query }) {
      const { prompt, version } = await getPrompt(control, query.name, "latest");
      return { registered_model: promptShape(prompt, version) };
    },
  }),
  endpoint(`GET ${REGISTRY}/search`, ["read"], {
    query: searchRequest,
    lists: ["order_by"],
    async handle({ control, query }) {
      const question = questionOf(query);
      if (!asksForPrompts(question.filter)) return {};
      const subject = promptSubject(control);
      const { found, next } = await searchList(control, subject, question, pageOf(query));
      const latest = new Map(
        (await loadLatestVersions(control, found)).map((each) => [each.promptId, each]),
      );
      return {
        registered_models: found.map((prompt) => promptShape(prompt, latest.get(prompt.id))),
        next_page_token: pageToken(next),
      };
    },
  }),
  endpoint(`DELETE ${REGISTRY}/delete`, ["author"], {
    body: message({ name }),
    async handle(call) {
      await deletePrompt(call.control, (await openPrompt(call, call.body.name)).prompt.id);
    },
  }),
  // A client sets the tag of links whenever it loads a prompt in a new experiment. An app's key may
  // do that, and for any other tag `openPrompt` asks for the scope `author`.
  endpoint(`POST ${REGISTRY}/set-tag`, ["ingest"], {
    body: message({ name, ...tag }),
    async handle(call) {
      const { name, key, value } = call.body;
      if (key === PROMPT_TAGS.links) return link(call, name, parseLinks(value));
      const { prompt } = await openPrompt(call, name);
      checkStaysPrompt(key, value);
      const tags = (await screenOf(call, prompt)).tags(byKey([call.body]));
      await PROMPTS.setTags(call.control, prompt.id, tags);
    },
  }),
  endpoint(`DELETE ${REGISTRY}/delete-tag`, ["author"], {
    body: message({ name, key: tag.key }),
    async handle(call) {
      const { access, control, body } = call;
      const { prompt } = await openPrompt(call, body.name);
      checkStaysPrompt(body.key);
      if (body.key !== PROMPT_TAGS.links) {
        await PROMPTS.setTags(control, prompt.id, { [body.key]: null });
      } else if (access.experimentId === undefined) await setPromptLinks(control, prompt.id, []);
      else throw new Fault("forbidden", "A key for one experiment cannot change a prompt's links.");
    },
  }),
  endpoint(`GET ${REGISTRY}/alias`, LOADERS, {
    query: message({ name, alias }),
    async handle({ control, query: { name, alias } }) {
      const isLatest = alias.toLowerCase() === "latest";
      const { prompt, version } = await getPrompt(control, name, isLatest ? "latest" : { alias });
      if (version) return { model_version: versionShape(name, version, prompt.aliases) };
      // These are MLflow's codes. A client takes both for "missing".
      throw isLatest
        ? new Fault("notFound", `The prompt '${name}' has no version.`)
        : new Fault("invalid", `The prompt '${name}' has no alias '${alias}'.`);
    },
  }),
  endpoint(`POST ${REGISTRY}/alias`, ["author"], {
    body: message({ name, alias: newAlias, version }),
    async handle(call) {
      const { name, alias, version } = call.body;
      const { prompt } = await openPrompt(call, name);
      if (!(await setAlias(call.control, prompt.id, alias, version))) {
        throw versionNotFound(name, version);
      }
    },
  }),
  endpoint(`DELETE ${REGISTRY}/alias`, ["author"], {
    body: message({ name, alias }),
    async handle(call) {
      const { prompt } = await openPrompt(call, call.body.name);
      await setAlias(call.control, prompt.id, call.body.alias, null);
    },
  }),
];

/**
 * An author for all experiments sets the links, and an app's key can only add to them. A key for
 * one experiment sees the prompt because that is linked already, and must not open it to others. Its
 * request succeeds and changes nothing, since the client would warn at each load.
 */
async function link(call: Call, name: string, experimentIds: number[]): Promise<void> {
  const { access, control } = call;
  const { prompt } = await getPrompt(control, name);
  if (access.experimentId !== undefined) return;
  await (access.has("author") ? setPromptLinks : addPromptLinks)(control, prompt.id, experimentIds);
}
