// The previews of a file whose encoding or header is ambiguous.

import { createElement, createTable, getElement } from "./elements.js";

/** Show a preview for each choice. Clicking one calls `onChoose` with its options. */
export function showChoices(choices, onChoose) {
  const isEncoding = "encoding" in choices[0].options;
  const buttons = choices.map(({ options, columns, rows }) =>
    createElement(
      "button",
      { type: "button", class: "choice", onclick: () => onChoose(options) },
      createElement("span", { class: "caption" }, describeOptions(options)),
      createTable(
        options.no_header ? [] : columns,
        isEncoding ? markDifferences(rows, choices) : rows,
      ),
    ),
  );
  getElement("choices-title").textContent = isEncoding
    ? "Which spelling is right?"
    : "Which row names the columns?";
  getElement("choice-list").replaceChildren(...buttons);
  getElement("choices").hidden = false;
}

function describeOptions({ encoding, header_row, no_header }) {
  if (!encoding) return no_header ? "None: every row is data" : `Row ${header_row}`;
  const option = [...getElement("encodings").options].find(({ value }) => value === encoding);
  return option ? `${option.text} (${encoding})` : encoding;
}

/** Highlight the characters of `rows` that some other choice does not contain. */
function markDifferences(rows, choices) {
  const texts = choices.map((choice) => choice.rows.join());
  const markCharacter = (character) =>
    texts.every((text) => text.includes(character))
      ? character
      : createElement("mark", {}, character);
  return rows.map(([word]) => [createElement("span", {}, ...[...word].map(markCharacter))]);
}
