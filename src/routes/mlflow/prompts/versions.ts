import { z } from "zod";
import { searchList } from "../../../read/lists.ts";
import { parseOrdering } from "../../../search/parse.ts";
import { promptVersionSubject } from "../../../store/control/prompts/fields.ts";
import {
  getPrompt,
  loadPromptNames,
  PROMPT_VERSIONS,
  type Prompt,
  type PromptVersion,
} from "../../../store/control/prompts/prompts.ts";
import {
  createPromptVersion,
  deletePromptVersion,
} from "../../../store/control/prompts/versions.ts";
import { type Call, endpoint } from "../../endpoint.ts";
import { pageOf, pageToken, questionOf } from "../../paging.ts";
import { message, validate } from "../../request.ts";
import { importedVersion, timesOf } from "../imported.ts";
import { byKey } from "../tags.ts";
import {
  asksForPrompts,
  checkIsPrompt,
  checkStaysPrompt,
  creationFields,
  LOADERS,
  name,
  openPrompt,
  screenOf,
  searchRequest,
  tag,
  version,
  versionNotFound,
} from "./request.ts";
import { versionShape } from "./shape.ts";

const VERSIONS = "/api/2.0/mlflow/model-versions";

/** A model has the address of its files as its source. Clients give a prompt one of these. */
const placeholder = z.enum(["dummy-source", "prompt-template"]);
const LATEST_FIRST = [parseOrdering("last_updated_timestamp DESC")];

export const promptVersionEndpoints = [
  endpoint(`POST ${VERSIONS}/create`, ["author"], {
    body: message({ name, source: z.string(), version: importedVersion, ...creationFields }),
    async handle(call) {
      const { control, body } = call;
      checkIsPrompt(body.tags);
      validate(body, z.object({ source: placeholder }));
      const { prompt } = await openPrompt(call, body.name);
      const screen = await screenOf(call, prompt);
      const created = await createPromptVersion(control, prompt, {
        version: body.version,
        ...timesOf(body.creation_timestamp, body.last_updated_timestamp),
        description: screen.redact(body.description),
        tags: screen.tags(body.tags),
        source: body.source,
      });
      return { model_version: versionShape(prompt.name, created) };
    },
  }),
  endpoint(`GET ${VERSIONS}/get`, LOADERS, {
    query: message({ name, version }),
    async handle({ control, query }) {
      const { prompt, version } = await getPrompt(control, query.name, { version: query.version });
      if (version === undefined) throw versionNotFound(query.name, query.version);
      return { model_version: versionShape(prompt.name, version, prompt.aliases) };
    },
  }),
  endpoint(`GET ${VERSIONS}/search`, ["read"], {
    query: searchRequest,
    lists: ["order_by"],
    async handle({ control, query }) {
      const question = questionOf(query);
      if (!asksForPrompts(question.filter)) return {};
      if (question.orderings.length === 0) question.orderings = LATEST_FIRST;
      const subject = promptVersionSubject(control);
      const page = pageOf(query);
      const { found, next } = await searchList(control, subject, question, page);
      const names = await loadPromptNames(control, found);
      return {
        model_versions: found.flatMap((each) => {
          const name = names.get(each.promptId);
          return name === undefined ? [] : versionShape(name, each);
        }),
        next_page_token: pageToken(next),
      };
    },
  }),
  endpoint(`DELETE ${VERSIONS}/delete`, ["author"], {
    body: message({ name, version }),
    async handle(call) {
      await deletePromptVersion(call.control, (await openVersion(call)).version, Date.now());
    },
  }),
  endpoint(`POST ${VERSIONS}/set-tag`, ["author"], {
    body: message({ name, version, ...tag }),
    async handle(call) {
      const { prompt, version } = await openVersion(call);
      checkStaysPrompt(call.body.key, call.body.value);
      const tags = (await screenOf(call, prompt)).tags(byKey([call.body]));
      await PROMPT_VERSIONS.setTags(call.control, version.id, tags);
    },
  }),
  endpoint(`DELETE ${VERSIONS}/delete-tag`, ["author"], {
    body: message({ name, version, key: tag.key }),
    async handle(call) {
      const { version } = await openVersion(call);
      checkStaysPrompt(call.body.key);
      await PROMPT_VERSIONS.setTags(call.control, version.id, { [call.body.key]: null });
    },
  }),
];

async function openVersion(
  call: Call<unknown, { name: string; version: number }>,
): Promise<{ prompt: Prompt; version: PromptVersion }> {
  const { name, version: number } = call.body;
  const { prompt, version } = await openPrompt(call, name, { version: number });
  if (version === undefined) throw versionNotFound(name, number);
  return { prompt, version };
}
