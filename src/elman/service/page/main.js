import { showError } from "./activities.js";
import { getElement } from "./elements.js";
import { formatCount } from "./formatting.js";
import { initializeLevels } from "./levels.js";
import { initializeList } from "./list.js";
import { initializeText } from "./text.js";

const NAME_FORMATS = [
  ["auto", "Automatic"],
  ["given-first", "Given name first"],
  ["surname-first", "Surname first"],
  ["surname", "Surname only"],
];

function showView() {
  const activeView = location.hash === "#list" ? "list" : "text";
  for (const view of ["text", "list"]) {
    getElement(`${view}-view`).hidden = view !== activeView;
    getElement(`${view}-tab`).ariaCurrent = view === activeView ? "page" : null;
  }
}

/** Adapt the page's wording and controls to what `model` reads. */
function describeModel(model) {
  const features = {
    names: model.surnames,
    fullNames: model.full_names,
    anyText: !model.surnames,
    regions: model.regions.length > 0,
    plots: model.plots,
  };
  for (const node of document.querySelectorAll("[data-requires]")) {
    node.hidden = !features[node.dataset.requires];
  }
  const title = model.surnames
    ? `Where does a ${model.noun} come from?`
    : `Which ${model.target} is it?`;
  document.title = `${title} · elman`;
  document.querySelector("[data-noun]").textContent = model.noun;
  const texts = {
    title,
    "text-label": model.full_names ? "Full name or surname" : model.noun,
    "class-count": formatCount(model.labels.length, model.surnames ? "origin" : "label"),
    "region-count": formatCount(model.regions.length, "region"),
    provenance: `elman ${model.version}, model ${model.sha256.slice(0, 12)}`,
    citation: model.citation,
    methods: model.methods,
  };
  for (const [id, text] of Object.entries(texts)) getElement(id).textContent = text;
  const formats = NAME_FORMATS.filter(([value]) => model.full_names || !value.endsWith("-first"));
  for (const id of ["text-name-format", "name-format"]) {
    getElement(id).append(...formats.map(([value, text]) => new Option(text, value)));
  }
}

const model = await fetch("v1/model")
  .then((response) => response.json())
  .catch((error) => {
    showError("The server did not answer. Check that it is still running.", () =>
      location.reload(),
    );
    throw error;
  });
model.noun = model.full_names ? "name" : model.surnames ? "surname" : "text";
describeModel(model);
initializeLevels(model);
initializeText(model);
initializeList(model);
getElement("cite").onclick = () => getElement("citation-dialog").showModal();
addEventListener("hashchange", showView);
showView();
document.body.dataset.ready = "";
