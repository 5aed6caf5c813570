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
        const [, topic, initial, rest] = note.match(/^(.*?): (.)(.*)$/);
        $('notes').append(element('p', '', element('b', '', topic), ` ${initial.toUpperCase()}${rest}`));
    }
}
