/* Says why the page cannot be shown. This is a script of its own, so that it still runs if the others are damaged or
 * have been cut off. */
/* exported showError, showFailure */
'use strict';

/* The first reason stays, since any later one is only its consequence. */
function showFailure(reason) {
    const banner = document.getElementById('banner');
    if (document.body.classList.contains('failed')) return;
    document.body.classList.add('failed', 'ready');
    banner.hidden = false;
    banner.textContent = reason;
    for (const control of document.querySelectorAll('button, select, input')) control.disabled = true;
}

function showError(error) {
    showFailure(`This page is damaged, or has met a fault in jostle (${error.message}). Fetch or write it again.`);
}

/* An event without an error is only a notice, such as that of a ResizeObserver which has put off a callback. */
window.addEventListener('error', ({error}) => error && showError(error));
window.addEventListener('unhandledrejection', ({reason}) => showError(reason));
document.addEventListener('DOMContentLoaded', () => {
    if (!document.getElementById('end'))
        showFailure('This page is incomplete: its file has been truncated. Fetch or write it again.');
    else if (!window.DecompressionStream)
        showFailure('This browser is too old: it lacks DecompressionStream.');
});
