import type { Plan } from "../result.ts";
import { planHtml } from "./html.ts";
import { planMarkdown } from "./markdown.ts";
import { json } from "./terminal.ts";
import { planText } from "./text.ts";

export const reports = { text: planText, json, markdown: planMarkdown, html: planHtml } satisfies Record<
  string,
  (plan: Plan) => string
>;
