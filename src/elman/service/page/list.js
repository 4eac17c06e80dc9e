// The view of a file: its options, requests and downloads. The server is stateless, so every
// request uploads the file again.

import { clearErrors, postWithProgress, showError } from "./activities.js";
import { showChoices } from "./choices.js";
import { createElement, createTable, getElement } from "./elements.js";
import { createExampleFile } from "./example.js";
import { getLevelOptions, onLevelChange } from "./levels.js";
import { getSelection, resetSelection, showShares } from "./shares.js";

const MAX_PREVIEW_COLUMNS = 50;

let model, file;
let layout = null; // the response of `v1/columns`, if the file could be read
let controller; // of the request whose result will be shown; each download has its own

export function initializeList(modelInfo) {
  model = modelInfo;
  getElement("file-limits").textContent =
    `Up to ${model.max_request_bytes / 1e6} MB before any compression; ` +
    `a workbook, up to about ${model.max_workbook_cells / 1e6} million cells`;
  getElement("file").onchange = ({ target }) => {
    selectFile(target.files[0]);
    target.value = ""; // so that the same file can be chosen again after an edit
  };
  getElement("example-list").onclick = () => selectFile(createExampleFile(), { byColumn: "Year" });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") selectFile(event.dataTransfer.files[0]);
    });
  }
  for (const form of getElement("workspace").querySelectorAll("form")) {
    form.onsubmit = (event) => event.preventDefault();
  }
  getElement("file-options").onchange = ({ target, currentTarget: { elements } }) => {
    if (target === elements.no_header) elements.header_row.value = ""; // mutually exclusive
    if (target === elements.header_row) elements.no_header.checked = false;
    loadColumns();
  };
  getElement("sheet").onchange = () => {
    getElement("file-options").reset();
    loadColumns();
  };
  getElement("analysis-options").onchange = ({ target }) => {
    if (target.id === "by") resetSelection();
    if (target.id === "column" && getElement("given").value === String(layout.given_column)) {
      getElement("given").value = ""; // it was suggested for another column
    }
    loadShares();
  };
  getElement("reference").onchange = loadShares;
  onLevelChange(loadShares);

  const downloads = {
    download: () => ["v1/annotate", "annotated", layout.output, getAnnotateOptions()],
    "download-shares": () => ["v1/shares", "shares", getResultExtension(), getSharesOptions()],
    "download-comparison": () => [
      "v1/compare",
      "comparison",
      getResultExtension(),
      getCompareOptions(),
    ],
    "download-figure": () => [
      "v1/shares",
      "figure",
      "pdf",
      { ...getSharesOptions(), plot_label: getSelection().label },
    ],
  };
  for (const [id, getArguments] of Object.entries(downloads)) {
    getElement(id).onclick = () => downloadFile(file, ...getArguments());
  }
}

function selectFile(selectedFile, defaults) {
  if (!selectedFile) return;
  file = selectedFile;
  location.hash = "#list";
  getElement("file-name").textContent = file.name;
  getElement("upload").hidden = true;
  getElement("workspace").hidden = false;
  for (const form of getElement("workspace").querySelectorAll("form")) form.reset();
  showSheets([]);
  loadColumns(defaults);
}

const getResultExtension = () => (["tsv", "xlsx"].includes(layout.output) ? layout.output : "csv");

const readForm = (id) => Object.fromEntries(new FormData(getElement(id)));

const getFileOptions = () => ({
  name: file.name,
  sheet: getElement("sheet").value,
  ...readForm("file-options"),
});

function getSharesOptions() {
  const { level, groups } = getLevelOptions();
  return {
    ...getFileOptions(),
    ...readForm("analysis-options"),
    level,
    groups: JSON.stringify(groups),
  };
}

const getCompareOptions = () => ({ ...getSharesOptions(), reference: getSelection().reference });

function getAnnotateOptions() {
  const { by_index, count, weight_index, verified_index, ...shared } = getSharesOptions();
  const options = readForm("annotation-options");
  return { ...shared, ...options, by_index: options.prior && by_index };
}

/** Send the file, superseding the previous request. Resolve to its JSON, or to null on failure. */
async function requestResult(title, path, options, retry) {
  controller?.abort();
  const { signal } = (controller = new AbortController());
  clearErrors();
  getElement("choices").hidden = true;
  try {
    if (file.size <= model.max_request_bytes) {
      return (await postWithProgress(title, path, file, { options, controller })).data;
    }
    showError(
      `${file.name} is over ${model.max_request_bytes / 1e6} MB, the limit here. Save a copy with fewer columns or rows.`,
    );
  } catch (error) {
    if (signal.aborted && signal.reason !== "cancelled") return null;
    if (error.body?.sheets && !getElement("sheet").value) showSheets(error.body.sheets);
    if (error.body?.choices) showChoices(error.body.choices, applyFileOptions);
    else
      showError(
        signal.aborted ? `Cancelled: ${file.name} was not analysed.` : error.message,
        retry,
      );
  }
  getElement("shares").hidden = true;
  resetSelection(); // its menus are now hidden, and the reference may be the cause
  return null;
}

function applyFileOptions(options) {
  const { elements } = getElement("file-options");
  for (const [name, value] of Object.entries(options)) {
    elements[name][value === true ? "checked" : "value"] = value;
  }
  loadColumns();
}

function showSheets(sheets, selectedSheet) {
  const options = sheets.map((name) => new Option(name, name, false, name === selectedSheet));
  getElement("sheet").replaceChildren(
    ...(selectedSheet ? [] : [new Option("Automatic", "")]),
    ...options,
  );
  getElement("sheet-control").hidden = sheets.length < 2;
}

function showNotes(notes) {
  getElement("notes").replaceChildren(
    ...[...new Set(notes)].map((note) => createElement("li", {}, note)),
  );
}

function setLayout(newLayout) {
  layout = newLayout;
  for (const id of ["analysis-options", "annotation", "preview-section"])
    getElement(id).hidden = !layout;
}

async function loadColumns({ byColumn } = {}) {
  setLayout(null);
  getElement("shares").hidden = true;
  showNotes([]);
  const result = await requestResult(
    `Reading ${file.name}`,
    "v1/columns",
    getFileOptions(),
    loadColumns,
  );
  if (!result) return;
  setLayout(result);
  showSheets(layout.sheets, layout.sheet);
  const names = layout.columns.map((name, index) => name.trim() || `(column ${index + 1})`);
  for (const select of getElement("analysis-options").querySelectorAll("[data-empty]")) {
    const options = names.map((name, index) => new Option(name, index));
    select.replaceChildren(new Option(select.dataset.empty, ""), ...options);
  }
  getElement("column").value = layout.text_column ?? "";
  getElement("given").value = layout.given_column ?? "";
  getElement("by").selectedIndex = layout.columns.indexOf(byColumn) + 1;
  const truncateRow = (row) => row.slice(0, MAX_PREVIEW_COLUMNS);
  getElement("preview").replaceChildren(
    createTable(truncateRow(names), layout.rows.map(truncateRow)),
  );
  resetSelection();
  loadShares();
}

async function loadShares() {
  if (!layout) return;
  const { column_index: column, given_index: given } = readForm("analysis-options");
  for (const cell of getElement("preview").querySelectorAll("th, td")) {
    cell.classList.toggle("selected", [column, given].includes(String(cell.cellIndex)));
  }
  getElement("download").disabled = !column;
  getElement("preview-title").textContent = column
    ? "The first rows"
    : `Choose the column of ${model.noun}s, under “Column to label”`;
  showNotes(layout.notes);
  getElement("shares").inert = true; // the previous result is dimmed until the new one arrives
  if (!column) {
    controller.abort();
    getElement("shares").hidden = true;
    return;
  }
  const [title, path, options] = getSelection().reference
    ? ["Comparing groups", "v1/compare", getCompareOptions()]
    : ["Estimating shares", "v1/shares", getSharesOptions()];
  const result = await requestResult(title, path, options, loadShares);
  if (!result) return;
  showShares(result, { by: getElement("by").selectedOptions[0].text, noun: model.noun });
  showNotes(result.notes);
}

/** Downloads run independently of each other and of later changes to the options. */
async function downloadFile(sourceFile, path, suffix, extension, options) {
  const name = `${sourceFile.name.replace(/(\.\w+)?\.(gz|zst|bz2|xz|zip)$|\.\w+$/i, "")}-${suffix}.${extension}`;
  const downloadController = new AbortController();
  try {
    const { blob, notes } = await postWithProgress(`Preparing ${name}`, path, sourceFile, {
      options: { ...options, output: extension },
      controller: downloadController,
    });
    if (sourceFile === file)
      showNotes([...[...getElement("notes").children].map((item) => item.textContent), ...notes]);
    const href = URL.createObjectURL(blob);
    createElement("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    if (downloadController.signal.aborted) return;
    showError(error.message, () => downloadFile(sourceFile, path, suffix, extension, options));
  }
}
