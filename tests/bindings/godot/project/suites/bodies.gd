# Bodies that come, go and move.
extends "res://suite.gd"


## Returns how far along x a walker gets in two seconds, past a wall at x = 2.
func walk(crowd: JostleCrowd, profile: JostleProfile = null) -> float:
	var ids := crowd.spawn([Vector3.ZERO], profile)
	crowd.steer(ids, [Vector3(3, 0, 0)])
	run(crowd, 2)
	var x := feet(crowd, ids).x
	crowd.despawn(ids)
	return x


func add_wall() -> StaticBody3D:
	return add_body(box(1, 4, 20), at(2.5, 2, 0))


func test_a_wall_blocks_from_when_it_is_added_until_it_is_freed() -> void:
	var crowd := add_crowd()
	check(walk(crowd) > 5, "an open way")
	var wall := add_wall()
	check_near(walk(crowd), 1.6, 0.01)
	wall.free()
	check(walk(crowd) > 5, "an open way again")


func test_changes_to_a_static_body_are_noticed_without_a_call() -> void:
	var crowd := add_crowd()
	var wall := add_wall()
	var collision: CollisionShape3D = wall.get_child(0)
	check_near(walk(crowd), 1.6, 0.01)
	wall.position.x += 1
	check_near(walk(crowd), 2.6, 0.01)
	collision.shape.size.x = 2
	check_near(walk(crowd), 2.1, 0.01)
	for change: Array in [[collision, "disabled", true], [wall, "collision_layer", 2], [wall, "collision_layer", 0],
			[wall, "process_mode", PROCESS_MODE_DISABLED]]:
		var before: Variant = change[0].get(change[1])
		change[0].set(change[1], change[2])
		check(walk(crowd) > 5, "an open way after " + change[1])
		change[0].set(change[1], before)
		check_near(walk(crowd), 2.1, 0.01)


func test_among_many_bodies_a_change_is_noticed_in_turn_or_on_request() -> void:
	var crowd := add_crowd()
	var shape := box(1, 1, 1)
	var last: Node3D
	for place in grid(Vector3(0, 0, 200), 30, 8):
		last = add_body(shape, Transform3D(Basis(), place))
	crowd.step(DT)
	last.position = Vector3.ZERO
	crowd.step(DT)
	check_equal(crowd.project_to_ground([Vector3.ZERO])[0].y, 0.0)
	run(crowd, 2)
	check_near(crowd.project_to_ground([Vector3.ZERO])[0].y, 0.5, 1e-4)
	last.position.y = 1
	crowd.refresh_bodies(last)
	check_near(crowd.project_to_ground([Vector3.ZERO])[0].y, 1.5, 1e-4)


func test_an_agent_falls_into_a_height_map_that_is_edited() -> void:
	var crowd := add_crowd(false)
	var shape := HeightMapShape3D.new()
	shape.map_width = 3
	shape.map_depth = 3
	shape.map_data = [0, 0, 0, 0, 0, 0, 0, 5, -5]
	add_body(shape, Transform3D(Basis().scaled(Vector3.ONE * 10), Vector3.ZERO))
	var ids := crowd.spawn([Vector3(-5, 0, -8)])
	run(crowd, 0.5)
	shape.map_data = [-0.1, -0.1, -0.1, -0.1, -0.1, -0.1, 0, 5, -5]
	run(crowd, 1)
	check_near(feet(crowd, ids).y, -1.0, 0.001)


func test_a_profile_s_mask_chooses_what_blocks_it() -> void:
	var crowd := add_crowd()
	var profile := JostleProfile.new()
	add_wall().collision_layer = 4
	profile.collision_mask = 5
	check_near(walk(crowd, profile), 1.6, 0.01)
	check(walk(crowd) > 5, "the default mask to pass")


func test_bodies_of_another_world_do_not_count() -> void:
	var crowd := add_crowd()
	var viewport := SubViewport.new()
	viewport.own_world_3d = true
	add_child(viewport)
	add_wall().reparent(viewport)
	check(walk(crowd) > 5, "an open way")


func test_a_shape_that_is_out_of_range_is_named_and_the_rest_hold() -> void:
	var crowd := add_crowd()
	add_wall()
	add_body(box(1, 1, 1), at(0, 0, 3e6)).name = "Stray"
	check_near(walk(crowd), 1.6, 0.01)
	check_message("Stray has a shape that agents ignore")


func test_a_platform_carries_and_a_door_pushes() -> void:
	var crowd := add_crowd()
	var platform := add_animatable(box(4, 1, 4), at(0, 0.5, 0))
	var door := add_animatable(box(1, 4, 4), at(0, 2, 20))
	var rider := crowd.spawn([Vector3(0, 1, 0)])
	var bystander := crowd.spawn([Vector3(1.5, 0, 20)])
	for tick in 120:
		platform.position += Vector3(1, 0.5, 0) * DT
		door.position.x += 2 * DT
		crowd.step(DT)
	check_near(feet(crowd, rider), Vector3(2, 2, 0), 0.1)
	check_near(crowd.get_velocities(rider)[0].x, 1.0, 0.01)
	check_equal(crowd.get_facings(rider)[0], Vector3.FORWARD)
	check_near(feet(crowd, bystander).x, 4.9, 0.05)


func test_a_turntable_turns_its_rider_the_same_way() -> void:
	var crowd := add_crowd()
	var table := add_animatable(box(8, 1, 8), at(0, 0.5, 0))
	var rider := crowd.spawn([Vector3(2, 1, 0)])
	for tick in 600:
		table.rotate_y(0.5 * DT)
		crowd.step(DT)
	check_near(table.to_local(feet(crowd, rider)), Vector3(2, 0.5, 0), 0.15)


func test_an_animatable_body_that_jumps_throws_nobody() -> void:
	var crowd := add_crowd()
	var door := add_animatable(box(1, 4, 4), at(-5, 2, 0))
	var ids := crowd.spawn([Vector3.ZERO])
	crowd.step(DT)
	door.position.x = 5
	run(crowd, 0.5)
	check_equal(feet(crowd, ids), Vector3.ZERO)


func test_a_tween_in_godot_s_own_loop_moves_agents() -> void:
	var crowd := add_crowd()
	var door := add_body(box(1, 4, 4), at(0, 2, 0), AnimatableBody3D.new())
	var ids := crowd.spawn([Vector3(1.5, 0, 0)])
	crowd.auto_step = true
	await create_tween().set_process_mode(Tween.TWEEN_PROCESS_PHYSICS).tween_property(door, "position:x", 3, 1.5).finished
	await get_tree().create_timer(0.2).timeout
	check_near(feet(crowd, ids).x, 4.05, 0.2)


func test_a_moving_convex_shape_becomes_its_box_with_one_warning() -> void:
	var crowd := add_crowd()
	var wedge := ConvexPolygonShape3D.new()
	wedge.points = [Vector3(0, 0, -2), Vector3(0, 0, 2), Vector3(9, 0, 0), Vector3(9, 3, 0)]
	add_animatable(wedge, at(2, 0, 0)).name = "Ram"
	check_near(walk(crowd), 1.6, 0.01)
	check_message("Ram has a shape that jostle cannot move")
	check_equal(crowd.get_warnings().size(), 1)
	check(crowd.get_warnings()[0].begins_with("../Ram has a shape"), "the warning to name the body")


func test_a_character_pushes_agents_and_is_found_by_queries() -> void:
	var crowd := add_crowd()
	var profile := JostleProfile.new()
	var player := add_body(CapsuleShape3D.new(), at(-3, 1, 0), CharacterBody3D.new())
	profile.avoidance_enabled = false
	player.set_meta("jostle_team", 7)
	var ids := crowd.spawn(grid(Vector3.ZERO, 5, 0.85), profile, 1)
	var nearest := INF
	for tick in 120:
		player.position.x += 3 * DT
		crowd.step(DT)
		for foot in crowd.get_positions(ids):
			nearest = minf(nearest, foot.distance_to(player.position + Vector3.DOWN))
	check_near(nearest, 0.9, 0.05)
	check_equal(crowd.get_agent_count(), 25)
	var query := JostleQuery.new()
	query.team = 7
	query.team_rule = JostleQuery.TEAM_ALLIES
	var answers := crowd.query_at(query, [Vector3.ZERO])
	crowd.step(DT)
	check_equal(crowd.get_collider(answers.get_ids()[0]), player)


func test_a_rigid_body_counts_only_if_it_asks() -> void:
	var crowd := add_crowd()
	var crate := add_body(box(1, 4, 20), at(2.5, 2, 0), RigidBody3D.new())
	check(walk(crowd) > 5, "an open way")
	crate.add_to_group("jostle_obstacle")
	check_near(walk(crowd), 1.6, 0.01)


func test_a_sensor_reports_entries_and_exits() -> void:
	var crowd := add_crowd()
	var area := add_body(box(1, 4, 20), at(2.5, 2, 0), Area3D.new())
	var entries := listen(crowd.area_entered)
	var exits := listen(crowd.area_exited)
	var inside := crowd.spawn([Vector3(2.5, 0, 8)])
	area.add_to_group("jostle_sensor")
	check(walk(crowd) > 5, "an open way")
	check_equal(entries, [[inside, area], [PackedInt64Array([2]), area]])
	check_equal(exits, [[PackedInt64Array([2]), area]])


func test_a_scene_without_ground_has_a_configuration_warning() -> void:
	var crowd := add_crowd(false)
	check("nothing to stand on" in crowd.get_warnings()[0], "a warning")
	add_wall()
	check_equal(crowd.get_warnings(), PackedStringArray())


## So many that polling would take seconds to reach a later body.
func add_props() -> void:
	var shape := box(1, 1, 1)
	for place in grid(Vector3(0, 0, 300), 30, 8):
		add_body(shape, Transform3D(Basis(), place))


func test_a_csg_floor_is_solid_as_soon_as_it_is_added() -> void:
	var crowd := add_crowd(false)
	var slab := CSGBox3D.new()
	add_props()
	slab.use_collision = true
	add_child(slab)
	var ids := crowd.spawn(crowd.project_to_ground([Vector3.ZERO]))
	run(crowd, 0.5)
	check_near(feet(crowd, ids).y, 0.5, 0.001)


func test_a_body_may_be_placed_with_the_ground_after_it_is_added() -> void:
	var crowd := add_crowd()
	add_props()
	var wall := add_body(box(1, 4, 20), at(0, 0, 0))
	wall.position = crowd.project_to_ground([Vector3(2.5, 9, 0)])[0]
	check_equal(crowd.project_to_ground([Vector3.ZERO])[0].y, 0.0)
	wall.position.x += 1
	check_near(walk(crowd), 2.6, 0.01)


func test_a_collision_shape_counts_from_when_it_is_added_until_it_is_removed() -> void:
	var crowd := add_crowd()
	add_props()
	var wall := add_wall()
	var collision := wall.get_child(0)
	crowd.step(DT)
	wall.remove_child(collision)
	check_equal(crowd.project_to_ground([wall.position])[0].y, 0.0)
	crowd.step(DT)
	wall.add_child(collision)
	check_near(crowd.project_to_ground([wall.position])[0].y, 4.0, 1e-4)


func play_beside(areas: int) -> int:
	var crowd := add_crowd()
	for i in areas:
		add_body(box(1, 1, 1), at(0, 0, 0), Area3D.new())
		add_body(box(1, 1, 1), at(0, 0, 0)).add_to_group("jostle_ignore")
	var wall := add_wall()
	add_body(CapsuleShape3D.new(), at(-3, 1, 0), CharacterBody3D.new())
	crowd.send_to(crowd.spawn([Vector3.ZERO]), Vector3(9, 0, 0))
	crowd.step(DT)
	wall.position.y = 9
	run(crowd, 1)
	var result := crowd.get_state_hash()
	for child in get_children():
		child.free()
	return result


func test_bodies_that_count_for_nothing_do_not_change_the_hash() -> void:
	check_equal(play_beside(300), play_beside(0))


func test_the_endless_floor_is_on_layer_1_with_or_without_other_bodies() -> void:
	var crowd := add_crowd()
	var ghost := JostleProfile.new()
	ghost.collision_mask = 2
	for i in 2:
		var ids := crowd.spawn([Vector3(-i - 1, 0, 0)]) + crowd.spawn([Vector3(-i - 1, 0, 5)], ghost)
		run(crowd, 0.5)
		check_equal(crowd.filter_agents(ids, JostleCrowd.STATE_GROUNDED), ids.slice(0, 1))
		add_wall()


func test_a_box_of_hundreds_of_kilometres_is_a_floor() -> void:
	add_body(box(3e5, 2, 3e5), at(0, 0, 0))
	check_near(add_crowd(false).project_to_ground([Vector3.ZERO])[0].y, 1.0, 0.001)
