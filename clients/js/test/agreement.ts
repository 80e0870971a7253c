// Compiles only if the module and index.d.ts have the same exports, of the same types.
import * as declared from "../index";
import * as actual from "../src/index.js";

export const hasAllThatIsDeclared: typeof declared = actual;
export const declaresAllThatItHas: Record<keyof typeof actual, unknown> = declared;
