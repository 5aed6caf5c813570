/* The methods of JostleCrowd that select agents and read their state. */
#pragma once
#include "client/bindings/godot/gdextension/class_registry.h"

extern const struct method crowd_getters[];
