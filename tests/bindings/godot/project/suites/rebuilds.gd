# Edits a scene that the daemon solves. check.sh reads from its log which levels were built.
extends "res://suite.gd"


func level_count() -> int:
	var output := []
	OS.execute(OS.get_cmdline_user_args()[1], ["status", "--json"], output)
	return JSON.parse_string(output[0]).worlds[0].levels


func test_each_edit_of_a_grid_map_replaces_one_of_its_four_levels() -> void:
	var crowd := add_crowd(false)
	var map := GridMap.new()
	map.mesh_library = MeshLibrary.new()
	map.mesh_library.create_item(0)
	map.mesh_library.set_item_shapes(0, [box(2, 1, 2), Transform3D()])
	for place in grid(Vector3.ZERO, 9):
		map.set_cell_item(place, 0)
	add_child(map)
	crowd.backend = JostleCrowd.BACKEND_DAEMON
	crowd.step(DT)
	for height in range(1, 6):
		map.set_cell_item(Vector3i(1, height, 1), 0)
		run(crowd, 0.25)
	check_equal(level_count(), 4)
