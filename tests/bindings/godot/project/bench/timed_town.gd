# Times whole iterations of Godot's main loop in the town. The first user argument is the count of agents.
extends "res://suite.gd"

const Town := preload("res://town.gd")
const UNTIMED_TICKS := 60
const TIMED_TICKS := 600

var agent_count := int(OS.get_cmdline_user_args()[1])


## Returns microseconds.
func time_ticks(count: int) -> int:
	var start := Time.get_ticks_usec()
	for tick in count:
		await get_tree().process_frame
	return Time.get_ticks_usec() - start


func print_time(label: String, microseconds: int) -> void:
	print("%s %.3f" % [label, microseconds / 1000.0 / TIMED_TICKS])


## Prints how much nearer to the target the agents have come, on average.
func print_progress(ends: PackedVector3Array) -> void:
	var starts := Town.starts(agent_count)
	var progress := 0.0
	for i in agent_count:
		progress += starts[i].distance_to(Town.TARGET) - ends[i].distance_to(Town.TARGET)
	print("metres %.1f" % (progress / agent_count))
