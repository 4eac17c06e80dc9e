// The view of one text: its likeliest labels and their evidence, updated on every keystroke.

import { COMPILING_TEXT, clearErrors, showError } from "./activities.js";
import { createBar, createButton, createElement, createTable, getElement } from "./elements.js";
import { formatPercent } from "./formatting.js";
import { getLevelOptions, onLevelChange } from "./levels.js";
import { fetchProgress, post } from "./requests.js";

const FULL_NAME_EXAMPLES = [
  "Jennifer Kowalski",
  "Ji-hoon Lee",
  "Margaret Lee",
  "Okonkwo, C. A.",
  "Ольга Иванова",
  "田中太郎",
];
const SURNAME_EXAMPLES = ["Nakamoto", "O’Sullivan", "Szymański", "Okonkwo", "van der Berg"];
const STATUS_TEXTS = {
  unknown_characters: "No answer: the model has not seen most of these characters.",
  not_a_name: "No answer: this does not look like a person’s name.",
  multiple_names: "No answer: this looks like several names. Enter one at a time.",
  too_long: "No answer: this is too long to score.",
};
const ROLE_TEXTS = { given: "Given name", surname: "Surname" };
const QUALIFIERS = [
  [0.8, "Very likely"],
  [0.5, "Probably"],
  [0.25, "Possibly"],
]; // by minimum probability
const STALE_MILLISECONDS = 200; // after which the previous text's result is removed
const PART_LABEL_COUNT = 3;
const RIGHT_TO_LEFT = /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}]/u;

export function initializeText(model) {
  const input = getElement("text");
  let controller, staleTimer;

  async function showPending() {
    showStatus("Working…");
    const { stage } = await fetchProgress();
    if (staleTimer && stage === "compiling") showStatus(`${COMPILING_TEXT}…`);
  }

  async function updateResult() {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    const levelOptions = getLevelOptions();
    const body = {
      text: input.value.toWellFormed(),
      name_format: getElement("text-name-format").value,
      top: 6,
      ...levelOptions,
    };
    staleTimer ??= setTimeout(showPending, STALE_MILLISECONDS);
    try {
      const { data } = await post("v1/explain", body, { signal });
      showExplanation(data, levelOptions.groups ? "group" : (levelOptions.level ?? model.target));
    } catch (error) {
      if (signal.aborted) return;
      showStatus("");
      showError(error.message, updateResult);
    }
    clearTimeout(staleTimer);
    staleTimer = null;
  }

  input.oninput = getElement("text-name-format").onchange = () => {
    clearErrors();
    updateResult();
  };
  onLevelChange(() => input.value && updateResult());
  for (const example of model.full_names ? FULL_NAME_EXAMPLES : SURNAME_EXAMPLES) {
    const useExample = () => {
      input.value = example;
      input.oninput();
    };
    getElement("examples").append(createButton(example, useExample));
  }
  if (input.value) updateResult();
}

function showStatus(text) {
  getElement("answer").hidden = true;
  getElement("verdict").replaceChildren(text);
}

function showExplanation({ text, status, label, probability, top, parts, characters }, target) {
  if (status !== "ok") return showStatus(STATUS_TEXTS[status] ?? "");
  const qualifier = QUALIFIERS.find(([minimum]) => probability >= minimum)?.[1];
  const percent = formatPercent(probability);
  getElement("verdict").replaceChildren(
    ...(qualifier
      ? [`${qualifier} `, createElement("strong", { dir: "auto" }, label), ` · ${percent}`]
      : [
          createElement("strong", {}, "Cannot tell"),
          ` · the likeliest ${target} has only ${percent}`,
        ]),
  );
  getElement("ranking-title").textContent = `Probability by ${target}`;
  getElement("ranking").replaceChildren(...createProbabilityBars(top, qualifier && label, 1));
  // A lone surname that is the whole text would only repeat the ranking.
  getElement("parts-section").hidden = parts.every((part) => part.text === text.trim());
  getElement("parts").replaceChildren(
    ...parts.map((part) => createPartCard(part, qualifier && label)),
  );
  showCharacters(text, label, characters);
  getElement("answer").hidden = false;
}

function createProbabilityBars(ranking, highlightedLabel, digits) {
  return ranking.map(({ label, probability }) => {
    const bar = createBar(
      label,
      probability,
      [],
      createElement("span", {}, formatPercent(probability, digits)),
    );
    bar.classList.toggle("highlighted", label === highlightedLabel);
    return bar;
  });
}

/** Return a card with a part's own ranking, which always includes the overall `label`, if any. */
function createPartCard({ text, role, support, top }, label) {
  const ranking = top.slice(0, PART_LABEL_COUNT);
  if (label && top.length && !ranking.some((each) => each.label === label)) {
    ranking.splice(-1, 1, { label, probability: support });
  }
  return createElement(
    "div",
    { class: "part" },
    createElement("span", { class: "hint" }, ROLE_TEXTS[role]),
    createElement("bdi", { class: "part-text" }, text),
    top.length
      ? createElement("ol", { class: "bars" }, ...createProbabilityBars(ranking, label, 0))
      : createElement("p", { class: "hint" }, "No evidence"),
  );
}

function showCharacters(text, label, characters) {
  // Log-odds still show a character's effect when the probability is close to 1.
  const scale = Math.max(1.5, ...characters.map((each) => Math.abs(each.log_odds)));
  const words = [[]]; // a line breaks between words, and inside one only if it does not fit
  for (const character of characters) {
    words.at(-1).push(createCharacterColumn(character, label, scale));
    if (!character.text.trim()) words.push([]);
  }
  const chart = getElement("characters");
  chart.dir = RIGHT_TO_LEFT.test(text) ? "rtl" : "ltr";
  chart.ariaLabel = `Each character’s effect on ${label}. The numbers follow.`;
  chart.style.setProperty("--longest-word", Math.max(...words.map((word) => word.length)));
  chart.replaceChildren(
    ...words.map((columns) => createElement("span", { class: "word" }, ...columns)),
  );
  getElement("characters-legend").replaceChildren(
    "Characters count ",
    createElement("span", { class: "letter", "--weight": 0.6 }, "for"),
    " or ",
    createElement("span", { class: "letter against", "--weight": 0.6 }, "against"),
    " ",
    createElement("bdi", {}, label),
    ". Columns give its probability in percent for the text so far, and are solid where it leads.",
  );
  const rows = characters.map((each) => [
    each.text,
    each.effect === null ? "" : (100 * each.effect).toFixed(1),
    each.belief === null ? "" : formatPercent(each.belief, 1),
    each.leader ?? "",
  ]);
  const header = ["Character", "Effect, in points", `${label} so far`, "Leading"];
  getElement("character-table").replaceChildren(createTable(header, rows));
}

function createCharacterColumn(
  { text, log_odds, belief, leader, leader_probability },
  label,
  scale,
) {
  const letterClass = log_odds < 0 ? "letter against" : "letter";
  return createElement(
    "span",
    { class: "character" },
    createElement("span", { class: letterClass, "--weight": Math.abs(log_odds) / scale }, text),
    createElement(
      "span",
      {
        class: leader === label ? "prefix leading" : "prefix",
        title: leader ? `${leader} leads at ${formatPercent(leader_probability)}` : "",
        "--to": belief ?? 0,
      },
      belief === null ? "" : Math.min(99, Math.round(100 * belief)),
    ),
  );
}
