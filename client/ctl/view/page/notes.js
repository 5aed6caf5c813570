/* The heading, and what a reader must know before trusting the picture. jostlectl prints the same notes. */
/* global $, element */
/* exported showHeading */
'use strict';

function showHeading({fileName, worldName, facts, notes}) {
    const title = worldName || fileName, details = worldName ? `${fileName} · ${facts}` : facts;
    document.title = `${title} – jostle`;
    $('title').textContent = $('title').title = title;
    $('facts').textContent = $('facts').title = details;
    for (const note of notes.split('\n').filter(Boolean)) {
        const colon = note.indexOf(': ');
        $('notes').append(element('p', '', element('b', '', note.slice(0, colon)), note.slice(colon + 1)));
    }
}
