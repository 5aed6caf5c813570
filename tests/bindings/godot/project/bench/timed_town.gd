# Times whole iterations of Godot's main loop in the town, and prints the mean and how far the agents got.
# User arguments: the count of agents, the count of ticks, and how many of the first ticks are not timed.
extends "res://suite.gd"

const Town := preload("res://town.gd")

var agent_count := int(OS.get_cmdline_user_args()[1])


## `get_positions` returns a PackedVector3Array.
func time_ticks(get_positions: Callable) -> void:
	var ticks := int(OS.get_cmdline_user_args()[2])
	var untimed := int(OS.get_cmdline_user_args()[3])
	var start := 0
	for tick in ticks:
		if tick == untimed:
			start = Time.get_ticks_usec()
		await get_tree().process_frame
	print("ms %.4f" % ((Time.get_ticks_usec() - start) / 1000.0 / (ticks - untimed)))
	var starts := Town.starts(agent_count)
	var ends: PackedVector3Array = get_positions.call()
	var progress := 0.0
	for i in agent_count:
		progress += starts[i].distance_to(Town.TARGET) - ends[i].distance_to(Town.TARGET)
	print("metres %.1f" % (progress / agent_count))
