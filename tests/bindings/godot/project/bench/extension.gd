# The town with a JostleCrowd, whose transforms are written to a MultiMesh in every frame. The second user
# argument is the native program. The two take turns, so that a busy spell of the machine falls on both.
extends "res://bench/timed_town.gd"

const TICKS_PER_TURN := 30


## Returns the microseconds of the extension and of the native program, which must reach the same hash.
func take_turns(crowd: JostleCrowd, native: FileAccess, ticks: int) -> Vector2i:
	var own := await time_ticks(ticks)
	native.store_line(str(ticks))
	var other := int(native.get_line())
	check_equal(native.get_line(), "hash %d" % crowd.get_state_hash())
	return Vector2i(own, other)


func test_speed() -> void:
	Town.build(self)
	var crowd := Town.add_crowd(self, agent_count)
	var view := JostleMultiMeshInstance3D.new()
	view.multimesh = MultiMesh.new()
	view.multimesh.mesh = CapsuleMesh.new()
	crowd.add_child(view)
	var native: FileAccess = OS.execute_with_pipe(OS.get_cmdline_user_args()[2], [agent_count]).stdio
	var total := Vector2i.ZERO
	await take_turns(crowd, native, UNTIMED_TICKS)
	for turn in range(0, TIMED_TICKS, TICKS_PER_TURN):
		total += await take_turns(crowd, native, TICKS_PER_TURN)
	check_equal(view.multimesh.visible_instance_count, agent_count)
	print_time("ms", total.x)
	print_time("native", total.y)
	print_progress(crowd.get_positions(crowd.get_agents()))
