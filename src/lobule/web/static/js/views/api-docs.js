// The OpenAPI description as a page. The usual viewers load from a CDN.

import { constant, token } from "../api.js";
import { h } from "../dom.js";
import { card, heading, table } from "../parts.js";

const prose = (text = "") => text.split("`").map((part, n) => (n % 2 ? h("code", part) : part));
const nameOf = (reference) => reference.split("/").at(-1);

function typeOf(schema = {}) {
  if (schema.$ref) return nameOf(schema.$ref);
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.prefixItems) return `[${schema.prefixItems.map(typeOf).join(", ")}]`;
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  if (schema.additionalProperties?.constructor === Object) return `object of ${typeOf(schema.additionalProperties)}`;
  return schema.format === "binary" ? "the file's bytes" : (schema.type ?? "see above");
}

function operation(path, method, { description = "", parameters = [], requestBody, responses }) {
  const [status, reply] = Object.entries(responses)[0];
  const carried = (message) => typeOf(Object.values(message.content)[0].schema);
  const rows = [
    ...parameters.map((one) => [h("code", one.name), one.required ? one.in : `${one.in}, optional`, typeOf(one.schema), prose(one.description)]),
    requestBody && ["Body", "", carried(requestBody), ""],
    [`Reply ${status}`, "", reply.content ? carried(reply) : "", ""],
  ];
  return h("details.operation",
    h("summary", h(`span.method.${method}`, method.toUpperCase()), h("div", h("code", path), h("p.muted", prose(description)))),
    table(["Name", "In", "Type", ""], rows.filter(Boolean)));
}

const shape = ([name, schema]) =>
  h("details.operation", h("summary", h("div", h("code", name), h("p.muted", prose(schema.description)))),
    schema.properties ? table(["Field", "Type"], Object.entries(schema.properties).map(([key, value]) => [h("code", key), typeOf(value)])) : h("p", typeOf(schema)));

export async function apiDocs() {
  const { paths, components } = await constant("/openapi.json");
  const groups = {};
  for (const [path, methods] of Object.entries(paths)) {
    for (const [method, one] of Object.entries(methods)) (groups[one.tags[0]] ??= []).push(operation(path, method, one));
  }
  const [scores] = paths["/api/classify"].post.requestBody.content["application/json"].schema.examples;
  // By way of `echo`, so that other users cannot see the token among the running commands.
  const example = `echo "Authorization: Bearer ${token()}" |\n  curl -H @- ${location.origin}/api/classify \\\n  --data '${JSON.stringify(scores)}'`;
  return h(".page.stack",
    heading("API", "All that this page does, another program can do."),
    card("To start", h(".stack",
      h("p", prose("Send the token from the printed address as `Authorization: Bearer TOKEN`, or as `?token=`. The OpenAPI description is at `/api/openapi.json`.")),
      h("p", "Paste this into a terminal to classify one aspirate. It holds your token, so do not pass it on."),
      h("pre", example))),
    Object.entries(groups).map(([title, operations]) => card(title, operations)),
    card("Types", Object.entries(components.schemas).map(shape)));
}
