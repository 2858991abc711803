import { Fault } from "../model/fault.ts";
import { limits } from "../model/limits.ts";
import type { Message } from "./proto.ts";
import { Fields, malformed } from "./wire.ts";

export function tooDeep(): Fault {
  return new Fault(
    "invalid",
    `A value is nested more than ${limits.nesting} levels deep, which is the nesting limit. ` +
      "Flatten it, or lower the SDK's AttributeValueDepthLimit (attribute_value_depth_limit).",
  );
}

/** Checks every field of a request, so that nothing stored can fail a later read. */
export function validateRequest(body: Buffer, request: Message): void {
  validate(new Fields(body), request, 0);
}

function validate(fields: Fields, message: Message, depth: number): void {
  if (depth > limits.nesting) throw tooDeep();
  while (fields.next()) {
    const field = message.byNumber[fields.number];
    if (field === undefined) continue;
    if (field.wireType !== fields.wireType) {
      throw malformed(`${field.name} has the wrong wire type at byte ${fields.fieldStart}`);
    }
    if (typeof field.type !== "string") {
      validate(fields.message(), field.type, field.type.nests ? depth + 1 : depth);
    }
  }
}
