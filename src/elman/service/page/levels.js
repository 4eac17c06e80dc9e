// The label level: the model's classes, its regions, or groups that the user defines in a dialog.

import { createButton, createElement, getElement } from "./elements.js";
import { post } from "./requests.js";

let model;
let levelOptions = {};
let appliedInput; // the radio button that `levelOptions` comes from
let groups = [{ name: "", members: [] }];
const listeners = [];

/** Return the request options `level` or `groups`, or neither. */
export const getLevelOptions = () => levelOptions;

export const onLevelChange = (listener) => listeners.push(listener);

export function initializeLevels(modelInfo) {
  model = modelInfo;
  appliedInput = getElement("level-classes");
  const dialog = getElement("groups-dialog");
  getElement("level").addEventListener("click", ({ target }) => {
    if (target.value === "groups") {
      renderGroups();
      dialog.showModal();
    } else if (target.name === "level" && target !== appliedInput) {
      applyLevel(target, target.value ? { level: target.value } : {});
    }
  });
  dialog.onclose = () => (appliedInput.checked = true);
  getElement("add-group").onclick = () => {
    groups.push({ name: "", members: [] });
    renderGroups();
    getElement("group-list").lastChild.querySelector("input").focus();
  };
  getElement("load-groups").onclick = () => getElement("groups-file").click();
  getElement("groups-file").onchange = ({ target }) => {
    if (target.files.length) loadGroups(target.files[0]);
    target.value = "";
  };
  getElement("apply-groups").onclick = () => {
    const entries = groups.flatMap(({ name, members }, index) =>
      members.map((member) => [member, name.trim() || `Group ${index + 1}`]),
    );
    if (!entries.length) return showGroupsError("Add at least one member to a group.");
    applyLevel(getElement("level-groups"), { groups: Object.fromEntries(entries) });
    dialog.close();
  };
}

function applyLevel(input, options) {
  appliedInput = input;
  levelOptions = options;
  for (const listener of listeners) listener();
}

function showGroupsError(message) {
  getElement("groups-error").textContent = message;
  getElement("groups-error").hidden = !message;
}

async function loadGroups(file) {
  try {
    const { data } = await post("v1/groups", file, { options: { name: file.name } });
    groups = [...Map.groupBy(Object.keys(data.groups), (label) => data.groups[label])].map(
      ([name, members]) => ({ name, members }),
    );
    renderGroups();
  } catch (error) {
    showGroupsError(error.message);
  }
}

function renderGroups() {
  showGroupsError("");
  getElement("group-list").replaceChildren(...groups.map(createGroupEditor));
}

function createGroupEditor(group, index) {
  const nameInput = createElement("input", {
    type: "text",
    value: group.name,
    placeholder: `Group ${index + 1}`,
    "aria-label": `Name of group ${index + 1}`,
    oninput: () => (group.name = nameInput.value),
  });
  const memberSelect = createMemberSelect(`Add to group ${index + 1}`);
  memberSelect.onchange = () => {
    group.members.push(...JSON.parse(memberSelect.value));
    renderGroups();
    getElement("group-list").children[index].querySelector("select").focus();
  };
  const memberButtons = group.members.map((member) => {
    const removeMember = () => {
      group.members = group.members.filter((each) => each !== member);
      renderGroups();
    };
    return createButton(`${member} ×`, removeMember, { "aria-label": `Remove ${member}` });
  });
  const members = createElement("p", { class: "button-row" }, ...memberButtons);
  return createElement("div", { class: "group-editor" }, nameInput, memberSelect, members);
}

/** Return a menu of the unassigned labels, by region. Each value is a JSON array of labels. */
function createMemberSelect(ariaLabel) {
  const assigned = new Set(groups.flatMap((group) => group.members));
  const createOption = (text, labels) => new Option(text, JSON.stringify(labels));
  const regionByLabel = new Map(
    model.labels.map((label, index) => [label, model.label_regions[index]]),
  );
  const unassigned = model.labels.filter((label) => !assigned.has(label));
  const options = [...Map.groupBy(unassigned, (label) => regionByLabel.get(label))].flatMap(
    ([region, labels]) => {
      const single = labels.map((label) => createOption(label, [label]));
      if (!region) return single;
      return createElement(
        "optgroup",
        { label: region },
        createOption(`All of ${region}`, labels),
        ...single,
      );
    },
  );
  return createElement(
    "select",
    { "aria-label": ariaLabel },
    new Option("Add a member…", ""),
    ...options,
  );
}
