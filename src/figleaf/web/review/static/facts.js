// What is known of a file and decided about it, in words.

import { button, byId, clock, labelName, make, modelsAnswer, number, pill, sentence, splitPath, visible } from "./dom.js";

const STATUS_NAMES = { partial: "Only partly read", error: "Unreadable", skipped: "Skipped" };

export function drawFacts({ entry, result, paths }) {
  [byId("folder").textContent, byId("name").textContent] = splitPath(result.path);
  byId("tags").replaceChildren(...tags(result));
  byId("notices").replaceChildren(...notices(result));
  const model = modelsAnswer(result);
  const labels = [...model.objects, ...[...model.segments, ...model.glimpses].flatMap((it) => it.objects)];
  const answer = model.flagged ? `Flagged, severity ${model.severity}` : model.flagged === null ? "Not judged in full" : "Not flagged";
  const more = entry.copies - paths.length;
  byId("facts").replaceChildren(
    ...section("The model's answer", {
      Verdict: answer,
      Score: result.score?.toFixed(2),
      Labels: [...new Set(labels.map((it) => labelName(it.label)))].join(", "),
      Sampled: result.duration && `${number(result.coverage.frames)} frames, at most ${result.coverage.longest_gap.toFixed(2)} s apart`,
      "Not assessed": result.not_assessed.join(", "),
    }),
    ...section("File", {
      Dimensions: result.width && `${result.width} × ${result.height}`,
      Size: result.size !== null && `${number(result.size)} bytes`,
      Modified: time(result.modified),
      "Found at": result.offset !== null && `byte ${number(result.offset)} of the file that holds it`,
      "Opened with": result.password_line && `the password on line ${result.password_line}`,
      "SHA-256": result.sha256 && make("code", "", result.sha256),
    }),
    ...section("Message", {
      From: result.mail?.sender && visible(result.mail.sender),
      Date: time(result.mail?.date),
      Subject: result.mail?.subject && visible(result.mail.subject),
    }),
    ...(entry.copies < 2 ? [] : [
      make("h2", "", `${number(entry.copies)} identical files`),
      ...paths.map((path) => make("p", "", visible(path))),
      make("p", "soft", `${more ? `And ${number(more)} more. ` : ""}A decision holds for all of them.`),
    ]),
  );
}

export function drawSegments(result, spans, chosen, onChoose, edits) {
  if (!result.duration) return byId("segments").replaceChildren();
  const rows = spans.map((span) => {
    const isGlimpse = result.glimpses.includes(span);
    const tag = isGlimpse ? pill("doubt", "glimpse") : pill("hot", span.source === "reviewer" ? "edited" : span.score.toFixed(2));
    const row = button("", () => onChoose(span), `${clock(span.start, 1)} – ${clock(span.end, 1)}`, tag);
    return Object.assign(row, { ariaPressed: span === chosen });
  });
  byId("segments").replaceChildren(
    make("h2", "", "Segments"),
    make("div", "list", ...rows),
    make("div", "edits", ...edits.map(([name, key, action]) => button("quiet", action, name, make("kbd", "", key)))),
  );
}

export function drawDecision(result, isWritable) {
  for (const each of document.querySelectorAll("footer button")) {
    each.disabled = !isWritable || (!result && each.id !== "undo");
  }
  byId("note").disabled = !isWritable;
  byId("confirm").ariaPressed = result?.review?.verdict === "confirmed";
  byId("reject").ariaPressed = result?.review?.verdict === "rejected" && !result.review.is_outdated;
  for (const each of byId("severities").children) {
    each.ariaPressed = Boolean(result?.flagged) && Number(each.dataset.severity) === result.severity;
  }
}

function tags(result) {
  const { verdict, is_outdated: isOutdated } = result.review ?? {};
  return [
    result.alerts.length && pill("alert", "Alert"),
    result.flagged && result.severity && pill("hot", `Severity ${result.severity}`),
    result.flagged === false && !verdict && pill("calm", result.glimpses.length + result.near_misses.length ? "Not flagged" : "Nothing found"),
    result.status !== "ok" && pill("warm", STATUS_NAMES[result.status]),
    pill(verdict === "confirmed" ? "hot" : verdict && !isOutdated ? "calm" : "", sentence(verdict ?? "undecided")),
    isOutdated && pill("warm", "Outdated"),
  ].filter(Boolean);
}

function notices(result) {
  const alerts = result.alerts.map(({ list, category }) => [
    "hot", `Its hash is in ${list}${category === null ? "" : `, category ${category}`}.`,
  ]);
  return [
    ...alerts,
    result.reason && ["warm", `${STATUS_NAMES[result.status] ?? "Not judged in full"}: ${result.reason}.`],
    result.members && ["warm", `It holds ${number(result.members)} more, listed under its path. Its verdict is the worst of theirs and its own.`],
    result.presence === "gone" && ["warm", "The latest scan did not find this file."],
    result.review?.is_outdated && ["warm", "A later scan added an alert or a finding that the decision does not cover. Decide again."],
  ].filter(Boolean).map(([tone, text]) => make("p", `notice ${tone}`, visible(text)));
}

function time(iso) {
  return iso && iso.slice(0, 19).replace("T", " ") + (iso.endsWith("+00:00") ? " UTC" : ", zone unknown");
}

function section(title, facts) {
  const known = Object.entries(facts).filter(([, value]) => value);
  const rows = known.flatMap(([name, value]) => [make("dt", "", name), make("dd", "", value)]);
  return known.length ? [make("h2", "", title), make("dl", "", ...rows)] : [];
}
