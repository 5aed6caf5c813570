/* The methods of JostleCrowd that spawn, remove, order and change agents. */
#pragma once
#include "client/bindings/godot/gdextension/class_registry.h"

extern const struct method crowd_commands[];
