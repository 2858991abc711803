import { VARIABLE_NAMES, type Variables } from "../src/model/settings.ts";

/** The Worker's settings, as this process's environment gives them. */
export function variablesFromEnvironment(): Variables {
  return Object.fromEntries(
    VARIABLE_NAMES.flatMap((name) => {
      const value = process.env[name]?.trim();
      return value ? [[name, value]] : [];
    }),
  );
}
