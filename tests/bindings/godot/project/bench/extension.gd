# The town with a JostleCrowd, whose transforms are written to a MultiMesh in every frame.
extends "res://bench/timed_town.gd"


func test_speed() -> void:
	Town.build(self)
	var crowd := Town.add_crowd(self, agent_count)
	var view := JostleMultiMeshInstance3D.new()
	view.multimesh = MultiMesh.new()
	view.multimesh.mesh = CapsuleMesh.new()
	crowd.add_child(view)
	await time_ticks(crowd.get_positions.bind(crowd.get_agents()))
	check_equal(view.multimesh.visible_instance_count, agent_count)
	print("hash ", crowd.get_state_hash())
