# Spawning, orders, blasts, queries and signals.
extends "res://suite.gd"


func flatten(heard: Array) -> Array:
	var ids := []
	for arguments: Array in heard:
		ids.append_array(Array(arguments[0]))
	ids.sort()
	return ids


func test_a_group_finds_its_way_round_a_wall_and_each_arrives_once() -> void:
	var crowd := add_crowd()
	add_body(box(1, 4, 20), at(0, 2, 0))
	var ids := crowd.spawn(grid(Vector3(-8, 0, 0), 3))
	var arrivals := listen(crowd.arrived)
	var offsets := PackedVector2Array()
	for place in grid(Vector3.ZERO, 3, 2):
		offsets.append(Vector2(place.x, place.z))
	for second in 20:
		crowd.send_to(ids, Vector3(9, 0, 0), 0.0, offsets)
		run(crowd, 1)
	check_equal(flatten(arrivals), Array(ids))
	for i in ids.size():
		check_near(crowd.get_positions(ids)[i], Vector3(9 + offsets[i].x, 0, offsets[i].y), 0.5)


func test_an_unreachable_target_is_reported() -> void:
	var crowd := add_crowd(false)
	add_body(box(10, 1, 10), at(0, -0.5, 0))
	add_body(box(10, 1, 10), at(20, -0.5, 0))
	var ids := crowd.spawn([Vector3.ZERO])
	var failures := listen(crowd.route_failed)
	crowd.send_to(ids, Vector3(20, 0, 0))
	run(crowd, 3)
	check_equal(flatten(failures), Array(ids))
	check_near(feet(crowd, ids).y, 0.0, 0.001)


func test_agents_choose_the_nearest_target_or_follow_a_node() -> void:
	var crowd := add_crowd()
	var ids := crowd.spawn([Vector3(-1, 0, 0), Vector3(1, 0, 0)])
	var leader := Node3D.new()
	add_child(leader)
	crowd.send_to_nearest(ids, [Vector3(6, 0, 0), Vector3(-6, 0, 0)])
	run(crowd, 3)
	check_near(crowd.get_positions(ids)[0], Vector3(-6, 0, 0), 0.5)
	check_near(crowd.get_positions(ids)[1], Vector3(6, 0, 0), 0.5)
	crowd.follow(ids.slice(1), leader)
	leader.position = Vector3(6, 0, 8)
	crowd.step(DT)
	leader.free()
	run(crowd, 4)
	check_near(crowd.get_positions(ids)[1], Vector3(6, 0, 8), 0.5)


func test_steering_stopping_facing_and_teleporting() -> void:
	var crowd := add_crowd()
	var ids := crowd.spawn([Vector3.ZERO])
	crowd.steer_toward(ids, [Vector3(100, 50, 0)])
	run(crowd, 1)
	check_near(crowd.get_velocities(ids)[0], Vector3(3.5, 0, 0), 0.001)
	check_near(crowd.get_facings(ids)[0], Vector3.RIGHT, 0.001)
	crowd.steer_toward(ids, crowd.get_positions([999]))
	run(crowd, 1)
	check_equal(crowd.get_velocities(ids)[0], Vector3.ZERO)
	crowd.steer(ids, [Vector3.RIGHT])
	crowd.stop(ids)
	crowd.teleport(ids, [Vector3(5, 0, 5)])
	crowd.face_toward(ids, [Vector3(5, 0, 9)])
	crowd.step(DT)
	check_near(crowd.get_facings(ids)[0].angle_to(Vector3.RIGHT), 10 * DT, 0.001)
	run(crowd, 1)
	check_equal(feet(crowd, ids), Vector3(5, 0, 5))
	check_equal(crowd.get_facings(ids)[0], Vector3.BACK)


func test_an_impulse_lasts_one_step_and_holding_resists_others() -> void:
	var crowd := add_crowd()
	var ids := crowd.spawn([Vector3.ZERO, Vector3(10, 0, 0), Vector3(11, 0, 0)])
	crowd.set_holding(ids.slice(2), true)
	crowd.apply_impulses(ids.slice(0, 2), [Vector3(0, 400, 0), Vector3(800, 0, 0)])
	run(crowd, 0.5)
	check_near(feet(crowd, ids).y, 5 * 0.5 - 9.8 / 2 * 0.25, 0.05)
	check_equal(crowd.get_positions(ids)[2], Vector3(11, 0, 0))


func test_ids_stay_with_their_agents_through_any_spawns_and_removals() -> void:
	var crowd := add_crowd()
	var random := RandomNumberGenerator.new()
	var living: Dictionary[int, Vector3] = {}
	var dead := PackedInt64Array([0, -1, 1 << 32, 1 << 62])
	random.seed = 2
	for i in 2000:
		if living.is_empty() or random.randf() < 0.55:
			var place := Vector3(i * 3, 0, 0)
			var id := crowd.spawn([place], null, i % 5)[0]
			check(not living.has(id) and not dead.has(id), "a new id")
			living[id] = place
			crowd.send_to([id], Vector3(random.randi_range(0, 9), 0, 0))
		else:
			var id: int = living.keys()[random.randi() % living.size()]
			crowd.despawn([id, id])
			living.erase(id)
			dead.append(id)
	var ids := PackedInt64Array(living.keys())
	crowd.teleport(dead, [Vector3.ONE])
	check_equal(crowd.get_positions(ids), PackedVector3Array(living.values()))
	check_equal(crowd.filter_agents(dead + ids), ids)
	check_equal(crowd.get_positions(dead).count(Vector3.INF), dead.size())
	check_equal(crowd.get_agent_count(3), crowd.get_teams(ids).count(3))
	crowd.step(DT)
	check_equal(crowd.filter_agents(ids, JostleCrowd.STATE_GROUNDED), ids)


func test_a_profile_can_be_edited_swapped_and_saved() -> void:
	var crowd := add_crowd()
	var profile := JostleProfile.new()
	var changes := listen(profile.changed)
	var ids := crowd.spawn([Vector3.ZERO], profile)
	crowd.spawn([Vector3(0, 0, 9)])
	crowd.send_to(ids, Vector3(100, 0, 0))
	profile.speed = 6
	run(crowd, 1)
	check_equal(changes.size(), 1)
	check_near(crowd.get_velocities(ids)[0].x, 6.0, 0.01)
	check_equal(crowd.get_agents(-1, profile), ids)
	ResourceSaver.save(profile, "user://profile.tres")
	crowd.default_profile = load("user://profile.tres")
	crowd.default_profile.speed -= 4
	crowd.set_profile(ids, null)
	run(crowd, 1)
	check_near(crowd.get_velocities(ids)[0].x, 2.0, 0.01)


func test_every_limit_of_every_number_of_a_profile_is_accepted_by_the_solver() -> void:
	var crowd := add_crowd()
	for property in ClassDB.class_get_property_list("JostleProfile", true):
		for end in 2 if property.hint == PROPERTY_HINT_RANGE else 0:
			var value := float(property.hint_string.split(",")[end])
			var profile := JostleProfile.new()
			profile.set(property.name, deg_to_rad(value) if "radians" in property.hint_string else value)
			var ids := crowd.spawn([Vector3.ZERO], profile)
			crowd.step(DT)
			check_equal(crowd.filter_agents(ids, JostleCrowd.STATE_REJECTED).size(), 0)
			crowd.despawn(ids)


func test_blasts_throw_and_report_those_that_no_wall_shields() -> void:
	var crowd := add_crowd()
	add_body(box(0.2, 4, 4), at(-1, 2, 0))
	var ids := crowd.spawn([Vector3(2.9, 0, 0), Vector3(-2, 0, 0), Vector3(50, 0, 1.4)])
	var blasts: Array[JostleBlast] = [JostleBlast.new(), JostleBlast.new()]
	var heard := listen(crowd.blasted)
	crowd.add_blasts(blasts[0], [Vector3(0, 1, 0)])
	crowd.add_blasts(blasts[1], [Vector3(50, 1, 0), Vector3(90, 1, 0)])
	run(crowd, 0.2)
	check_equal(heard.size(), 2)
	check_equal([heard[0][0], heard[0][2], heard[1][0], heard[1][2]], [ids.slice(0, 1), blasts[0], ids.slice(2), blasts[1]])
	check_near(heard[0][1][0], 0.5, 0.001)
	check(feet(crowd, ids).x > 3.4, "the first agent to fly")


func test_contacts_name_agents_and_bodies() -> void:
	var crowd := add_crowd()
	var wall := add_body(box(1, 4, 4), at(1.5, 2, 0))
	var profile := JostleProfile.new()
	var heard := listen(crowd.collided)
	profile.contact_monitor = true
	profile.min_contact_impulse = 100
	var ids := crowd.spawn([Vector3.ZERO], profile)
	crowd.apply_impulses(ids, [Vector3(800, 0, 0)])
	run(crowd, 0.5)
	check_equal(heard[0][0], ids)
	check_equal(crowd.get_collider(heard[0][1][0]), wall)
	check_near(heard[0][3][0].x, 1.0, 0.01)


func test_each_asker_finds_its_nearest_hostile() -> void:
	var crowd := add_crowd()
	var archers := crowd.spawn([Vector3.ZERO, Vector3(100, 0, 0), Vector3(0, 0, 30)], null, 1)
	var enemies := crowd.spawn([Vector3(5, 0, 0), Vector3(0, 0, 33), Vector3(7, 0, 0)], null, 2)
	var query := JostleQuery.new()
	crowd.spawn([Vector3(2, 0, 0)], null, 3)
	crowd.set_hostile(2, 1)
	crowd.set_hostile(1, 3)
	crowd.set_hostile(3, 1, false)
	query.team_rule = JostleQuery.TEAM_HOSTILE
	crowd.query_at(query, [Vector3.ZERO])
	var answers := crowd.query_from(query, archers + PackedInt64Array([999, 0]))
	crowd.auto_step = true
	check(not answers.is_answered(), "no answer yet")
	await answers.answered
	check_equal(answers.get_ids(), enemies.slice(0, 2))
	check_equal(answers.get_askers(), PackedInt64Array([archers[0], archers[2]]))
	check_equal(answers.get_counts(), PackedInt32Array([1, 0, 1, 0, 0]))
	check_equal(answers.get_starts(), PackedInt32Array([0, 1, 1, 2, 2]))
	check_equal(answers.get_flags(), PackedInt32Array([0, 0, 0, JostleAnswers.FLAG_REJECTED, JostleAnswers.FLAG_REJECTED]))
	await get_tree().process_frame


func ask(crowd: JostleCrowd, settings: Dictionary, directions := PackedVector3Array()) -> JostleAnswers:
	var query := JostleQuery.new()
	query.max_hits = 8
	query.offset = Vector3.UP
	for key: String in settings:
		query.set(key, settings[key])
	var answers := crowd.query_from(query, [1], directions)
	crowd.step(DT)
	return answers


func test_each_kind_of_query_and_target() -> void:
	var crowd := add_crowd(false)
	var wall := -1
	var ground := -2
	add_body(box(6, 4, 1), at(0, 2, -5.5))
	add_body(box(40, 1, 40), at(0, -0.5, 0))
	crowd.spawn([Vector3.ZERO, Vector3(0, 0, -3), Vector3(4, 0, 0), Vector3(0, 0, -8)])
	for case: Array in [
		[{kind = JostleQuery.KIND_SPHERE}, [2, 3, 4]],
		[{kind = JostleQuery.KIND_SPHERE, in_sight = true}, [2, 3]],
		[{kind = JostleQuery.KIND_SPHERE, targets = JostleQuery.TARGETS_BODIES}, [ground, wall]],
		[{kind = JostleQuery.KIND_NEAREST, targets = JostleQuery.TARGETS_BOTH, max_hits = 2}, [ground, 2]],
		[{kind = JostleQuery.KIND_SECTOR}, [2, 4]],
		[{kind = JostleQuery.KIND_SWEEP}, [2, wall, 4]],
		[{kind = JostleQuery.KIND_SWEEP, targets = JostleQuery.TARGETS_AGENTS}, [2, 4]],
		[{kind = JostleQuery.KIND_BOX, box_size = Vector3(1, 1, 11)}, [2, wall]],
		[{kind = JostleQuery.KIND_BOX, box_size = Vector3(9, 1, 1)}, [3]],
		[{kind = JostleQuery.KIND_GROUND}, [ground]],
	]:
		check_equal([case[0], Array(ask(crowd, case[0]).get_ids())], case)
	var ray := ask(crowd, {kind = JostleQuery.KIND_SWEEP}, [Vector3.RIGHT])
	check_near(ray.get_points()[0], Vector3(3.6, 1, 0), 0.001)
	check_near(ray.get_normals()[0], Vector3.LEFT, 0.001)
	var path := ask(crowd, {kind = JostleQuery.KIND_PATH}, [Vector3(0, 0, -12)])
	check_near(path.get_points()[-1], Vector3(0, 0, -12), 0.01)
	check(path.get_distances()[-1] > 13, "a way round the wall")


func test_a_travel_cost_diverts_routes() -> void:
	var crowd := add_crowd()
	var mud := add_body(box(4, 2, 20), at(5, 0, 0))
	mud.collision_layer = 2
	crowd.spawn([Vector3.ZERO])
	for case: Array in [[INF, true], [1.0, false], [50.0, true]]:
		crowd.set_travel_cost(2, case[0])
		var path := ask(crowd, {kind = JostleQuery.KIND_PATH}, [Vector3(10, 0, 0)])
		check_equal(path.get_distances()[-1] > 20, case[1])


func test_a_screen_rectangle_selects_what_the_camera_shows_in_it() -> void:
	var crowd := add_crowd()
	var camera := Camera3D.new()
	var ids := crowd.spawn(grid(Vector3.ZERO, 21, 3))
	add_child(camera)
	camera.look_at_from_position(Vector3(3, 14, 10), Vector3.ZERO)
	var screen := get_viewport().get_visible_rect().size
	var rect := Rect2(screen * 0.7, screen * -0.4)
	for projection: Camera3D.ProjectionType in [Camera3D.PROJECTION_PERSPECTIVE, Camera3D.PROJECTION_ORTHOGONAL]:
		camera.projection = projection
		camera.size = 30
		var selected := crowd.get_agents_on_screen(camera, rect)
		check(selected.size() > 5, "a selection")
		for id in ids:
			var middle := feet(crowd, [id]) + Vector3.UP
			var pixel := camera.unproject_position(middle)
			if rect.abs().has_point(pixel) and not camera.is_position_behind(middle):
				check(selected.has(id), "agent %d in the selection" % id)
				check_equal(crowd.get_agents_on_screen(camera, Rect2(pixel, Vector2.ZERO)), PackedInt64Array([id]))
			elif not rect.abs().grow(screen.y * 0.1).has_point(pixel):
				check(not selected.has(id), "agent %d outside the selection" % id)


func play_growing_game(reserved: int) -> Array:
	var crowd := add_crowd()
	var blast := JostleBlast.new()
	var heard := listen(crowd.blasted)
	crowd.reserved_agents = reserved
	crowd.reserved_queries = reserved
	blast.radius = 1000
	for wave in 3:
		var ids := crowd.spawn(grid(Vector3(wave * 30, 0, 0), 20))
		crowd.send_to(ids, Vector3(0, 0, 50))
		crowd.query_from(JostleQuery.new(), crowd.get_agents())
		run(crowd, 0.1)
	crowd.add_blasts(blast, grid(Vector3.UP, 6))
	crowd.step(DT)
	return [crowd.get_state_hash(), heard[0][0].size()]


func test_capacities_grow_without_changing_a_result_or_losing_an_event() -> void:
	var result := play_growing_game(1)
	check_equal(result, play_growing_game(10000))
	check_equal(result[1], 1200 * 36)


func test_time_scale_and_pause_are_followed() -> void:
	var crowd := add_crowd()
	var steps := listen(crowd.stepped)
	crowd.auto_step = true
	for case: Array in [[0.0, false, 0], [40.0, false, 3], [1.0, true, 0], [1.0, false, 1]]:
		Engine.time_scale = case[0]
		get_tree().paused = case[1]
		steps.clear()
		await get_tree().process_frame
		check_equal(steps.size(), case[2])


func test_a_handler_may_change_the_crowd_or_take_it_out_of_the_tree() -> void:
	var crowd := add_crowd()
	var ids := crowd.spawn([Vector3.ZERO])
	crowd.arrived.connect(func(arrived: PackedInt64Array) -> void:
		crowd.despawn(arrived)
		crowd.spawn(grid(Vector3.ZERO, 30))
		crowd.step(DT)
		remove_child(crowd))
	crowd.send_to(ids, Vector3.ZERO)
	while crowd.is_inside_tree():
		crowd.step(DT)
	add_child(crowd)
	crowd.step(DT)
	check_equal(crowd.filter_agents(crowd.get_agents(), JostleCrowd.STATE_GROUNDED).size(), 900)
