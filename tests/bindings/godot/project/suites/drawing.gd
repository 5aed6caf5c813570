# Reads the buffers that JostleMultiMeshInstance3D writes. A frame is a quarter of a tick here.
extends "res://suite.gd"


func _enter_tree() -> void:
	Engine.physics_ticks_per_second = 15
	Engine.physics_jitter_fix = 0


func add_view(crowd: JostleCrowd, multimesh: MultiMesh = null) -> JostleMultiMeshInstance3D:
	var view := JostleMultiMeshInstance3D.new()
	view.multimesh = multimesh if multimesh else MultiMesh.new()
	view.multimesh.mesh = BoxMesh.new()
	crowd.add_child(view)
	return view


func drawn(view: JostleMultiMeshInstance3D, stride := 12, index := 0) -> Transform3D:
	var rows := view.multimesh.buffer.slice(index * stride)
	return view.global_transform * Transform3D(Vector3(rows[0], rows[4], rows[8]), Vector3(rows[1], rows[5], rows[9]),
			Vector3(rows[2], rows[6], rows[10]), Vector3(rows[3], rows[7], rows[11]))


func frames(count: int) -> void:
	for i in count:
		await get_tree().process_frame


func add_walker() -> JostleMultiMeshInstance3D:
	var crowd := add_crowd()
	crowd.position = Vector3(50, 50, 50)
	crowd.auto_step = true
	crowd.steer(crowd.spawn([Vector3.ZERO]), [Vector3(3, 0, 0)])
	return add_view(crowd)


func test_an_instance_moves_evenly_between_ticks_and_faces_its_motion() -> void:
	var view := add_walker()
	await frames(60)
	for i in 12:
		var before := drawn(view).origin
		await frames(1)
		check_near(drawn(view).origin - before, Vector3(3 * DT, 0, 0), 1e-4)
	# It is behind by up to a tick, and by the frame that is still to be drawn.
	check_near(feet(view.get_parent(), [1]).x - drawn(view).origin.x, 0.15, 0.101)
	check_near(-drawn(view).basis.z, Vector3.RIGHT, 1e-4)
	check_near(drawn(view).basis.determinant(), 1.0, 1e-4)


func test_the_mesh_s_own_transform_turns_with_the_agent() -> void:
	var view := add_walker()
	view.interpolate = false
	view.mesh_transform = Transform3D(Basis.from_euler(Vector3(0.2, 0.3, 0.4)).scaled(Vector3(1, 2, 3)), Vector3(1, 2, 3))
	await frames(60)
	view.get_parent().auto_step = false
	for is_model_front: bool in [false, true]:
		view.use_model_front = is_model_front
		await frames(1)
		var agent := Transform3D(Basis.looking_at(Vector3.RIGHT, Vector3.UP, is_model_front), feet(view.get_parent(), [1]))
		check(drawn(view).is_equal_approx(agent * view.mesh_transform), "%s to be placed rightly" % drawn(view))


func test_a_crowd_that_does_not_step_is_drawn_still() -> void:
	var view := add_walker()
	await frames(30)
	view.get_parent().auto_step = false
	await frames(5)
	for i in 4:
		await frames(1)
		check_near(drawn(view).origin, feet(view.get_parent(), [1]), 1e-5)


func test_views_that_share_a_multimesh_each_draw_their_own_agents_and_colours() -> void:
	var crowd := add_crowd()
	var shared := MultiMesh.new()
	var giant := JostleProfile.new()
	shared.use_colors = true
	shared.use_custom_data = true
	var reds := add_view(crowd, shared)
	var giants := add_view(crowd, shared)
	reds.team = 1
	giants.profile = giant
	crowd.spawn(grid(Vector3.ZERO, 30), null, 1)
	var ids := crowd.spawn([Vector3(40, 0, 0), Vector3(50, 0, 0)], giant, 2)
	crowd.set_colors(ids, [Color.RED, Color.BLUE])
	crowd.set_custom_data(ids, [Color(1, 2, 3, 4)])
	await frames(2)
	check_equal([reds.multimesh.visible_instance_count, giants.multimesh.visible_instance_count], [900, 2])
	check_equal(drawn(giants, 20, 1).origin, Vector3(50, 0, 0))
	check_equal(giants.multimesh.buffer.slice(32, 40), PackedFloat32Array([0, 0, 1, 1, 1, 2, 3, 4]))
	check(giants.multimesh.custom_aabb.encloses(AABB(Vector3(39.5, -0.5, -0.5), Vector3(11, 1, 1))), "bounds around both")
	crowd.despawn(crowd.get_agents(1))
	await frames(2)
	check_equal(reds.multimesh.visible_instance_count, 0)


func test_a_view_without_a_crowd_or_a_mesh_has_configuration_warnings() -> void:
	var view := JostleMultiMeshInstance3D.new()
	add_child(view)
	await frames(2)
	check_equal(view.get_warnings().size(), 2)
	check_equal(add_view(add_crowd()).get_warnings().size(), 0)
