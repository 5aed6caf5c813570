/* Turns libyaml's errors into advice for someone who does not know YAML's rules. */
#pragma once
#include <yaml.h>

#include "config/yaml/source.h"

/* For a parser that has failed on the source. Returns false. */
bool refuse_syntax(struct error *error, const struct source *source, const yaml_parser_t *parser);
