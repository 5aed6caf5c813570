# Prints the hash of the town after some ticks of Godot's own loop.
# User arguments: the count of agents, the count of ticks, and optionally a process to kill halfway.
extends "res://suite.gd"

const Town := preload("res://town.gd")


func test_the_town_steps_once_in_each_tick() -> void:
	var arguments := OS.get_cmdline_user_args()
	var ticks := int(arguments[2])
	Town.build(self)
	var crowd := Town.add_crowd(self, int(arguments[1]))
	var first_tick := Engine.get_physics_frames()
	for tick in ticks:
		await crowd.stepped
		if tick * 2 == ticks and arguments.size() > 3:
			check_equal(OS.execute("kill", ["-KILL", arguments[3]]), 0)
	check_equal(Engine.get_physics_frames() - first_tick, ticks)
	print("hash ", crowd.get_state_hash())
	# The runner frees the crowd, which Godot does not allow during one of its signals.
	await get_tree().process_frame
