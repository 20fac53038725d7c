// The benchmarks' games take their arguments from here, and call these two functions.

var args = new URLSearchParams(location.search).getAll("arg");

let loadingSince = 0;

/** @type {{At: number, Took: number} | undefined} */
var shown;

function loadingBegins() {
  loadingSince = performance.now();
  performance.mark("loadingBegins");
}

function allShown() {
  setTimeout(() => {
    const now = performance.now();
    shown ??= { At: now, Took: now - loadingSince };
  });
}
