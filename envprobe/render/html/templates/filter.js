"use strict";
const filter = document.getElementById("filter");
if (filter) {
  const input = filter.querySelector("input");
  const sections = [...document.querySelectorAll("#all tbody")].map((body) => {
    const [heading, ...rows] = body.rows;
    const texts = rows.map((row) => `${heading.textContent} ${row.textContent}`.toLowerCase());
    return { body, rows, texts };
  });
  const apply = () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    let shown = 0;
    let total = 0;
    for (const { body, rows, texts } of sections) {
      const before = shown;
      rows.forEach((row, at) => {
        row.hidden = !words.every((word) => texts[at].includes(word));
        shown += !row.hidden;
      });
      body.hidden = shown === before;
      total += rows.length;
    }
    filter.querySelector("output").value = words.length ? `${shown} of ${total} match` : "";
  };
  input.addEventListener("input", apply);
  document.addEventListener("keydown", (event) => {
    if (event.target === input && event.key === "Escape") {
      input.value = "";
      apply();
    } else if (event.target !== input && event.key === "/" && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      input.focus();
    }
  });
  filter.hidden = false;
}
for (const link of document.querySelectorAll(".reference")) {
  link.addEventListener("click", () => (document.querySelector(link.hash).open = true));
}
