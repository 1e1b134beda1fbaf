/** The template is wrong, or wrong for this data: Go would refuse it too. A message never quotes the data. */
export class TemplateError extends Error {
  override name = "TemplateError";
}

/** Go would render it, but we cannot promise the same text. */
export class UnsupportedTemplate extends TemplateError {
  override name = "UnsupportedTemplate";
}
