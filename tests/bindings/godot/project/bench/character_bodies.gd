# The town with a CharacterBody3D and a NavigationAgent3D for each agent, used as Godot's manual shows. They
# have no meshes, and look only as far ahead as jostle's agents, which both favour them.
extends "res://bench/timed_town.gd"


class Walker:
	extends CharacterBody3D
	const SPEED := 3.5
	var agent := NavigationAgent3D.new()

	func _init(shape: Shape3D, start: Vector3) -> void:
		var collision := CollisionShape3D.new()
		collision.shape = shape
		collision.position.y = 0.9
		position = start + Vector3.UP * 0.05
		agent.radius = 0.4
		agent.neighbor_distance = 3
		agent.max_speed = SPEED
		agent.path_desired_distance = 2
		agent.avoidance_enabled = true
		agent.velocity_computed.connect(move)
		add_child(collision)
		add_child(agent)

	func _physics_process(_delta: float) -> void:
		var ahead := agent.get_next_path_position() - global_position
		agent.velocity = Vector3(ahead.x, 0, ahead.z).normalized() * SPEED

	func move(safe_velocity: Vector3) -> void:
		var fall := 0.0 if is_on_floor() else velocity.y - 9.8 / 60
		velocity = Vector3(safe_velocity.x, fall, safe_velocity.z)
		move_and_slide()


func bake_navigation() -> void:
	var region := NavigationRegion3D.new()
	region.navigation_mesh = NavigationMesh.new()
	region.navigation_mesh.geometry_parsed_geometry_type = NavigationMesh.PARSED_GEOMETRY_STATIC_COLLIDERS
	region.navigation_mesh.agent_max_climb = 0.5
	add_child(region)
	Town.build(region)
	region.bake_navigation_mesh(false)
	while NavigationServer3D.map_get_iteration_id(get_world_3d().navigation_map) == 0 or \
			not NavigationServer3D.map_get_closest_point_owner(get_world_3d().navigation_map, Town.TARGET).is_valid():
		await get_tree().process_frame


func test_speed() -> void:
	var shape := CapsuleShape3D.new()
	var walkers: Array[Walker] = []
	shape.radius = 0.4
	shape.height = 1.8
	await bake_navigation()
	for start in Town.starts(agent_count):
		walkers.append(Walker.new(shape, start))
		add_child(walkers[-1])
		walkers[-1].agent.target_position = Town.TARGET
	await time_ticks(UNTIMED_TICKS)
	print_time("ms", await time_ticks(TIMED_TICKS))
	print_progress(walkers.map(func(walker: Walker) -> Vector3: return walker.position))
