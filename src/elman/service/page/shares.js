// The result for a list: one label across the groups, and all labels within one group.

import { createBar, createButton, createElement, createTable, getElement } from "./elements.js";
import {
  formatCount,
  formatInterval,
  formatNumber,
  formatPValue,
  formatPercent,
  formatPoints,
} from "./formatting.js";
import { createTrendChart, parsePositions } from "./trend_chart.js";

const DEFAULT_LABEL_COUNT = 8;
const MIN_DEFAULT_SHARE = 0.001; // smaller ones appear only under "Show all"
const MAX_GROUP_COUNT = 200; // the largest are shown; the download has all

let isGrouped = false;
let renderTrend = () => {};

/** Return the plotted `label` and the `reference` group; each is "" if there is none. */
export const getSelection = () => ({
  label: isGrouped ? getElement("label").value : "",
  reference: getElement("reference").value,
});

export function resetSelection() {
  for (const id of ["reference", "group"]) getElement(id).replaceChildren();
}

let chartWidth = 0;
new ResizeObserver(([{ contentRect }]) => {
  if (contentRect.width && contentRect.width !== chartWidth) renderTrend();
  chartWidth = contentRect.width;
}).observe(getElement("trend"));

const formatGroupName = (group) => group.values.join(", ") || "(blank)";

/** Replace the `[value, text]` options of a menu, keeping its value if that is still offered. */
function setOptions(id, options, defaultValue) {
  const select = getElement(id);
  const value =
    select.length && options.some(([each]) => each === select.value) ? select.value : defaultValue;
  select.replaceChildren(
    ...options.map(([each, text]) => new Option(text, each, false, each === value)),
  );
}

export function showShares({ target, groups: allGroups }, { by, noun }) {
  const scoredGroups = allGroups.filter((group) => group.shares.length);
  const largest = new Set(
    scoredGroups.toSorted((a, b) => b.names - a.names).slice(0, MAX_GROUP_COUNT),
  );
  const groups = scoredGroups.filter((group) => largest.has(group));
  const positions = parsePositions(groups.map((group) => group.values[0]));
  const labels = sortLabelsByShare(groups);
  const getGroup = () =>
    groups.find((group) => formatGroupName(group) === getElement("group").value);
  let showsAllLabels = false;

  isGrouped = groups[0].values.length > 0;
  const namedGroups = groups.filter((group) => group.values[0]);
  const defaultGroup = positions
    ? groups[positions.indexOf(Math.max(...positions.filter(Number.isFinite)))]
    : [...largest][0];
  setOptions(
    "label",
    labels.map((label) => [label, label]),
    labels[0],
  );
  setOptions(
    "group",
    groups.map((group) => [formatGroupName(group), formatGroupName(group)]),
    formatGroupName(defaultGroup),
  );
  setOptions(
    "reference",
    [["", "Nothing"], ...namedGroups.map(({ values: [value] }) => [value, value])],
    "",
  );
  getElement("reference").disabled = groups.length < 2;
  const { reference } = getSelection();

  function select(id, value) {
    getElement(id).value = value;
    renderResult();
  }

  renderTrend = () => {
    if (!isGrouped) return;
    const { label } = getSelection();
    const points = groups.map((group, index) => ({
      ...group.shares.find((each) => each.label === label),
      comparison: group.differences?.find((each) => each.label === label),
      name: formatGroupName(group),
      count: group.names,
      position: positions?.[index],
      isSelected: group === getGroup(),
      isReference: reference !== "" && group.values[0] === reference,
    }));
    const selectGroup = (name) => select("group", name);
    const total = groups.reduce((sum, group) => sum + group.names, 0);
    const omitted =
      scoredGroups.length > groups.length
        ? ` in the largest ${groups.length} of ${formatNumber(scoredGroups.length)} groups`
        : "";
    getElement("trend-title").textContent = `${label}, by ${by}`;
    getElement("trend-subtitle").textContent =
      `Share of ${formatCount(total, noun)}${omitted}, with 95% intervals`;
    getElement("trend").replaceChildren(
      positions
        ? createTrendChart(
            points.filter((point) => Number.isFinite(point.position)),
            {
              width: getElement("trend").clientWidth,
              xLabel: by,
              yLabel: `Share of ${noun}s`,
              onSelect: selectGroup,
            },
          )
        : createElement(
            "ol",
            { class: "bars intervals" },
            ...createIntervalBars(points, selectGroup),
          ),
    );
    showGroupNumbers(points, { by, reference });
  };

  function renderMix() {
    const group = getGroup();
    const largestShares = group.shares
      .slice(0, DEFAULT_LABEL_COUNT)
      .filter(({ share }, index) => index === 0 || share >= MIN_DEFAULT_SHARE);
    const shares = showsAllLabels ? group.shares : largestShares;
    const points = shares.map((each) => ({
      ...each,
      name: each.label,
      isSelected: each.label === getSelection().label,
    }));
    getElement("mix-title").textContent = isGrouped
      ? `The mix in ${formatGroupName(group)}`
      : `The mix by ${target}`;
    getElement("mix-subtitle").textContent =
      `${formatCount(group.names, noun)}, with 95% intervals`;
    getElement("mix").replaceChildren(
      ...createIntervalBars(points, isGrouped && ((label) => select("label", label))),
    );
    getElement("show-all").hidden = group.shares.length === largestShares.length;
    getElement("show-all").textContent = showsAllLabels
      ? "Show the largest"
      : `Show all ${group.shares.length}`;
  }

  function renderResult() {
    renderTrend();
    renderMix();
  }

  getElement("label").onchange = getElement("group").onchange = renderResult;
  getElement("show-all").onclick = () => {
    showsAllLabels = !showsAllLabels;
    renderMix();
  };
  getElement("label-caption").textContent = target;
  getElement("group-caption").textContent = by;
  getElement("trend-section").hidden = getElement("group-control").hidden = !isGrouped;
  getElement("download-comparison").hidden = !reference;
  getElement("trend-numbers").open = reference !== "";
  getElement("shares").hidden = getElement("shares").inert = false;
  renderResult();
}

function sortLabelsByShare(groups) {
  const totals = new Map();
  for (const { shares, names } of groups) {
    for (const { label, share } of shares)
      totals.set(label, (totals.get(label) ?? 0) + share * names);
  }
  return [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
}

/** Return a bar with its interval for each point. With `onSelect`, the names are buttons. */
function createIntervalBars(points, onSelect) {
  const scale = Math.max(...points.map((point) => point.high));
  return points.map(({ name, share, low, high, isSelected }) => {
    const bar = createBar(
      onSelect ? createButton(name, () => onSelect(name), { "aria-pressed": isSelected }) : name,
      share / scale,
      [createElement("span", { class: "interval", "--from": low / scale, "--to": high / scale })],
      createElement("span", {}, formatPercent(share, 1)),
      createElement("span", { class: "range" }, formatInterval({ low, high })),
    );
    bar.classList.toggle("highlighted", isSelected);
    return bar;
  });
}

const formatDifferenceInterval = ({ low, high }) => `${formatPoints(low)} to ${formatPoints(high)}`;

/** Show the plotted numbers as a table, and the selected group's comparison as a sentence. */
function showGroupNumbers(points, { by, reference }) {
  const header = [by, "Count", "Share", "95% interval"];
  if (reference) header.push("Difference", "95% interval", "p", "Adjusted p");
  const rows = points.map(({ name, count, share, low, high, comparison, isReference }) => {
    const row = [name, formatNumber(count), formatPercent(share, 1), formatInterval({ low, high })];
    if (!comparison) return reference ? [...row, isReference ? "reference" : "", "", "", ""] : row;
    const pValues = [comparison.p_value, comparison.p_adjusted].map(formatPValue);
    return [
      ...row,
      formatPoints(comparison.difference),
      formatDifferenceInterval(comparison),
      ...pValues,
    ];
  });
  getElement("trend-table").replaceChildren(createTable(header, rows));

  const { name, label, comparison } =
    points.find((point) => point.isSelected && point.comparison) ??
    points.findLast((point) => point.comparison) ??
    {};
  getElement("comparison").hidden = !comparison;
  if (!comparison) return;
  const { difference, p_value, p_adjusted } = comparison;
  const direction = difference < 0 ? "lower" : "higher";
  const size = Math.abs(100 * difference).toFixed(1);
  const describePValue = (value) => `p ${value < 0.001 ? "< 0.001" : `= ${formatPValue(value)}`}`;
  const statistics = [
    `95% interval ${formatDifferenceInterval(comparison)}`,
    describePValue(p_value),
  ];
  if (p_adjusted !== null)
    statistics.push(`adjusted for multiple comparisons, ${describePValue(p_adjusted)}`);
  getElement("comparison").replaceChildren(
    createElement(
      "strong",
      {},
      `${label} is ${size} points ${direction} in ${name} than in ${reference}`,
    ),
    ` (${statistics.join("; ")}).`,
  );
}
