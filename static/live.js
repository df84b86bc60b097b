// Keeps a page current, replacing only the sections that have changed.
"use strict";

const live = document.getElementById("live");
// A CSRF token is masked afresh in every response, and is no reason to redraw.
const essence = (section) => section.innerHTML.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");
const drawn = new Map([...live.children].map((section) => [section.id, essence(section)]));
let pressing = false; // replacing a button between press and release would swallow the click
addEventListener("pointerdown", () => (pressing = true));
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (pressing = false));

function redraw(fresh) {
  const old = document.getElementById(fresh.id);
  drawn.set(fresh.id, essence(fresh));
  for (const open of old.querySelectorAll("details[open]")) {
    fresh.querySelector(`#${open.id}`)?.setAttribute("open", "");
  }
  const controls = (section) => [...section.querySelectorAll("a, button, summary, [tabindex]")];
  const focused = controls(old).indexOf(document.activeElement);
  old.replaceWith(fresh);
  controls(fresh)[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  try {
    const response = document.hidden ? null : await fetch(`?live&${location.search.slice(1)}`);
    if (response?.ok && !response.redirected) {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (page.querySelector("[data-reload]")) return location.reload();
      for (const fresh of [...page.body.children]) {
        if (!pressing && drawn.get(fresh.id) !== essence(fresh)) redraw(fresh);
      }
    }
  } catch {
    // The server is restarting; the next try will find it.
  }
  setTimeout(refresh, live.querySelector(".job progress") ? 1500 : 4000);
}

setTimeout(refresh, 1500);
