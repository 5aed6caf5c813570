/* JostleMultiMeshInstance3D: draws a crowd's agents, by writing its MultiMesh's whole buffer in each frame.
 */
#pragma once
#include "client/bindings/godot/gdextension/class_registry.h"

extern const struct class_info multimesh_class;
