# Bad input gets a message that names the cause, and changes nothing.
extends "res://suite.gd"


func test_a_bad_call_changes_nothing() -> void:
	var crowd := add_crowd()
	var twin := add_crowd()
	var ids := crowd.spawn(grid(Vector3.ZERO, 2))
	var query := JostleQuery.new()
	var greedy := JostleQuery.new()
	var loose: Node3D = Camera3D.new()
	twin.spawn(grid(Vector3.ZERO, 2))
	query.kind = JostleQuery.KIND_SWEEP
	greedy.max_hits = 1 << 23
	for case: Array in [
		["spawn", [[Vector3.ZERO, Vector3(0, NAN, 0)]], "spawn: positions[1] has the component"],
		["spawn", [[Vector3.ZERO], null, 70000], "team is 70000"],
		["send_to", [ids, Vector3.INF], "target[0] has the component inf"],
		["send_to", [ids, Vector3.ONE, -1], "radius is -1"],
		["send_to", [ids, Vector3.ONE, 0, [Vector2.ONE, Vector2.ONE]], "offsets has 2 items; it must have 4"],
		["send_to_nearest", [ids, []], "the count of targets is 0"],
		["follow", [ids, null], "target is not in the scene tree"],
		["follow", [ids, loose], "target is not in the scene tree"],
		["steer", [ids, []], "velocities has 0 items"],
		["teleport", [ids, [Vector3(1e9, 0, 0)]], "positions[0] has the component 1e+09"],
		["set_team", [ids, -1], "team is -1"],
		["add_blasts", [null, [Vector3.ZERO]], "blast is null"],
		["add_blasts", [JostleBlast.new(), grid(Vector3.ZERO, 65)], "4096 blasts"],
		["query_at", [null, []], "query is null"],
		["query_from", [query, ids.slice(2), [Vector3.ONE, Vector3.ZERO]], "in query 1, direction is zero"],
		["query_from", [greedy, ids], "lower max_hits"],
		["project_to_ground", [[Vector3.ZERO], -1], "max_distance is -1"],
		["set_travel_cost", [1, 0], "cost is 0"],
		["get_agents_on_screen", [loose, Rect2()], "camera is not in the scene tree"],
		["step", [0], "delta is 0"],
	]:
		crowd.callv(case[0], case[1])
		check_message(case[2])
	loose.free()
	run(crowd, 0.2)
	run(twin, 0.2)
	check_equal(crowd.get_state_hash(), twin.get_state_hash())


func test_an_argument_of_another_type_is_refused() -> void:
	var crowd := add_crowd()
	crowd.callv("spawn", [[Vector3.ZERO], JostleBlast.new()])
	check_message("Cannot convert argument 2")
	crowd.callv("spawn", ["text"])
	check_message("Cannot convert argument 1")
	crowd.callv("spawn", [])
	check_message("expected 1 argument")
	check_equal(crowd.get_agent_count(), 0)


func test_a_property_out_of_range_keeps_its_value() -> void:
	var profile := JostleProfile.new()
	var query := JostleQuery.new()
	profile.mass = NAN
	check_message("JostleProfile.mass is")
	profile.set("collision_layer", 0)
	check_message("JostleProfile.collision_layer is 0")
	query.offset = Vector3.INF
	check_message("JostleQuery.offset is (inf, inf, inf)")
	check_equal([profile.mass, profile.collision_layer, query.offset], [80.0, 1, Vector3.ZERO])


func test_answers_cannot_be_read_before_the_step() -> void:
	check_equal(add_crowd().query_at(JostleQuery.new(), [Vector3.ZERO]).get_ids(), PackedInt64Array())
	check_message("await the signal")


func test_profiles_are_limited_only_while_they_are_in_use() -> void:
	var crowd := add_crowd()
	var ids := PackedInt64Array()
	for i in 224:
		ids.append_array(crowd.spawn([Vector3(i, 0, 0)], JostleProfile.new()))
	check_message("can use 223 profiles")
	crowd.despawn(ids.slice(0, 1))
	check_equal(crowd.spawn([Vector3.ZERO], JostleProfile.new()).size(), 1)
	crowd.step(DT)


func test_an_agent_that_the_solver_rejects_is_named() -> void:
	var crowd := add_crowd()
	crowd.apply_impulses(crowd.spawn([Vector3.ZERO]), [Vector3(1e12, 0, 0)])
	run(crowd, 0.1)
	check_message("left out agent 1: impulse[0] is 1e+12")


func test_without_a_daemon_the_crowd_stops_and_can_go_on_in_process() -> void:
	var crowd := add_crowd()
	var twin := add_crowd()
	var failures := listen(crowd.failed)
	for each: JostleCrowd in [crowd, twin]:
		each.send_to(each.spawn(grid(Vector3.ZERO, 5)), Vector3(9, 0, 0))
		run(each, 0.2)
	crowd.backend = JostleCrowd.BACKEND_DAEMON
	crowd.step(DT)
	check_message("JostleCrowd has stopped")
	check("daemon" in failures[0][0] or "jostled" in failures[0][0], "the cause in " + failures[0][0])
	crowd.step(DT)
	check_message("call restart")
	crowd.backend = JostleCrowd.BACKEND_IN_PROCESS
	run(crowd, 0.2)
	run(twin, 0.2)
	check_equal(crowd.get_state_hash(), twin.get_state_hash())


func test_a_query_s_properties_must_go_together() -> void:
	var crowd := add_crowd()
	for case: Array in [[JostleQuery.KIND_SWEEP, "in_sight", true], [JostleQuery.KIND_BOX, "box_size", Vector3.UP],
			[JostleQuery.KIND_SECTOR, "targets", JostleQuery.TARGETS_BOTH]]:
		var query := JostleQuery.new()
		query.kind = case[0]
		query.set(case[1], case[2])
		check_equal(crowd.query_at(query, [Vector3.ZERO]), null)
		check_message(case[1])


func test_a_handler_cannot_free_the_crowd_under_its_own_tick() -> void:
	var crowd := add_crowd()
	crowd.query_at(JostleQuery.new(), [Vector3.ZERO]).answered.connect(func() -> void: crowd.free())
	crowd.auto_step = true
	await get_tree().process_frame
	check(is_instance_valid(crowd), "the crowd to live")
	forget_messages("locked")


func test_a_crowd_in_a_thread_group_says_why_it_stops() -> void:
	var crowd := add_crowd()
	crowd.process_thread_group = PROCESS_THREAD_GROUP_SUB_THREAD
	crowd.auto_step = true
	await get_tree().process_frame
	check_message("keep the crowd out of thread groups")
