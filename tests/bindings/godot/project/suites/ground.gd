# Compares the ground that agents stand on with Godot's own ray casts.
extends "res://suite.gd"

const TOLERANCE := 0.002

var random := RandomNumberGenerator.new()


func _init() -> void:
	random.seed = 1


## Returns NAN where the ray hits nothing.
func ray_height(position_above: Vector3) -> float:
	var ray := PhysicsRayQueryParameters3D.create(position_above + Vector3.UP * 50, position_above + Vector3.DOWN * 50, 1)
	var hit := get_world_3d().direct_space_state.intersect_ray(ray)
	return hit.position.y if hit else NAN


func scatter(centre: Vector3, half_side: float, count: int) -> PackedVector3Array:
	var positions := PackedVector3Array()
	for i in count:
		positions.append(centre + Vector3(random.randf_range(-1, 1), 0, random.randf_range(-1, 1)) * half_side)
	return positions


func rough_map(columns: int, rows: int, roughness: float) -> HeightMapShape3D:
	var heights := PackedFloat32Array()
	for i in columns * rows:
		heights.append(sin(i % columns * 0.3) + cos(floori(i / float(columns)) * 0.2) + random.randf() * roughness)
	var shape := HeightMapShape3D.new()
	shape.map_width = columns
	shape.map_depth = rows
	shape.map_data = heights
	return shape


## Walks a crowd about, and compares its feet with the rays as it goes.
func check_feet(centre: Vector3, half_side: float) -> void:
	var crowd := add_crowd(false)
	await get_tree().physics_frame
	var ids := crowd.spawn(crowd.project_to_ground(grid(centre, 12, half_side / 6)))
	crowd.steer(ids, scatter(Vector3.ZERO, 1.5, ids.size()))
	var worst := 0.0
	for round_number in 6:
		run(crowd, 0.25)
		for foot in crowd.get_positions(ids):
			var error := absf(foot.y - ray_height(foot))
			worst = maxf(worst, INF if is_nan(error) else error)
	check(worst <= TOLERANCE, "feet on the ground, but one is %s away" % worst)
	check_equal(crowd.filter_agents(ids, JostleCrowd.STATE_GROUNDED), ids)
	print("feet within %.5f m" % worst)


## Compares many points from above. A share of them, at the outline or on tessellated curves, may differ.
func check_surface(crowd: JostleCrowd, centre: Vector3, half_side: float, tolerance := TOLERANCE) -> void:
	await get_tree().physics_frame
	var points := scatter(centre + Vector3.UP * 20, half_side, 500)
	var grounds := crowd.project_to_ground(points)
	var hits := 0
	var misses := 0
	for i in points.size():
		var expected := ray_height(points[i])
		hits += int(not is_nan(expected))
		misses += int(absf(grounds[i].y - (points[i].y if is_nan(expected) else expected)) > tolerance)
	check(hits >= 40, "rays to hit, but only %d did" % hits)
	check(misses <= (15 if tolerance > TOLERANCE else 2), "the same surface, but %d points differ" % misses)


func test_feet_are_on_a_height_map() -> void:
	add_body(rough_map(65, 49, 0.2), Transform3D(Basis.from_scale(Vector3(1.5, 0.8, 1.25)), Vector3(100, -7, 30)))
	await check_feet(Vector3(100, 0, 30), 18)


func test_feet_are_on_a_scaled_and_turned_mesh() -> void:
	var plane := PlaneMesh.new()
	plane.size = Vector2(20, 20)
	plane.subdivide_width = 19
	plane.subdivide_depth = 19
	var faces := plane.get_faces()
	for i in faces.size():
		faces[i].y = sin(faces[i].x * 0.6) * cos(faces[i].z * 0.8)
	var shape := ConcavePolygonShape3D.new()
	shape.set_faces(faces)
	var basis_of_mesh := Basis.from_euler(Vector3(0.1, 0.7, 0)) * Basis.from_scale(Vector3(3, 0.7, 4))
	add_body(shape, Transform3D(basis_of_mesh, Vector3(-40, 5, 12)))
	await check_feet(Vector3(-40, 0, 12), 14)


func test_a_height_map_may_be_turned_and_tilted() -> void:
	var crowd := add_crowd(false)
	for angles: Vector3 in [Vector3.ZERO, Vector3(0, PI / 2, 0), Vector3(0, PI, 0), Vector3(0, -PI / 2, 0),
			Vector3(0, 0.4, 0), Vector3(0.2, 0, 0.1)]:
		var turned := Basis.from_euler(angles) * Basis.from_scale(Vector3(2, 1, 1.5))
		var body := add_body(rough_map(12, 17, 1), Transform3D(turned, Vector3(3, 1, -2)))
		await check_surface(crowd, Vector3.ZERO, 16)
		body.free()


func test_a_missing_height_is_a_hole() -> void:
	var shape := rough_map(9, 9, 0)
	var heights := shape.map_data
	heights[4 * 9 + 6] = NAN
	shape.map_data = heights
	add_body(shape, at(0, 0, 0))
	var grounds := add_crowd(false).project_to_ground([Vector3(2.2, 9, 0.2), Vector3(1.8, 9, -0.2), Vector3(0, 9, 0)])
	check_equal([grounds[0].y, grounds[1].y], [9.0, 9.0])
	check_near(grounds[2].y, heights[4 * 9 + 4], 1e-4)


func rock() -> ConvexPolygonShape3D:
	var points := PackedVector3Array()
	for i in 200:
		points.append(Vector3(random.randfn(), random.randfn(), random.randfn()).limit_length(1.5))
	var shape := ConvexPolygonShape3D.new()
	shape.points = points
	shape.margin = 0
	return shape


func test_each_shape_follows_its_transform_and_scale() -> void:
	var crowd := add_crowd(false)
	var shapes: Array[Shape3D] = [box(2, 1, 3), SphereShape3D.new(), CylinderShape3D.new(), CapsuleShape3D.new(), rock()]
	for shape in shapes:
		shape.margin = 0
		for size: float in [2.5, -2.5]:
			var turned := Basis.from_euler(scatter(Vector3(0, 1, 0), 3, 1)[0]).scaled(Vector3.ONE * size)
			var body := add_body(shape, Transform3D(turned, Vector3(7, 2, -3)))
			body.get_child(0).transform = Transform3D(Basis.from_euler(Vector3(0.3, 0, 1)), Vector3(0.2, 0.1, 0))
			await check_surface(crowd, Vector3(7, 2, -3), 3)
			body.free()


## Godot's physics cannot stretch these, so the rays hit a mesh of the stretched shape, which the crowd ignores.
func test_a_stretched_or_sheared_shape_is_solid_as_it_is_drawn() -> void:
	var crowd := add_crowd(false)
	var stretch := Transform3D(Basis.from_scale(Vector3(4, 1.5, 2.5)) * Basis.from_euler(Vector3(0.3, 0.5, 0.2)), Vector3.ONE)
	for pair: Array in [[box(1, 1, 1), BoxMesh.new()], [SphereShape3D.new(), SphereMesh.new()],
			[CylinderShape3D.new(), CylinderMesh.new()], [CapsuleShape3D.new(), CapsuleMesh.new()]]:
		var drawn := ConcavePolygonShape3D.new()
		drawn.set_faces(stretch * pair[1].get_faces())
		var twin := add_body(drawn, at(0, 0, 0))
		twin.add_to_group("jostle_ignore")
		var body := add_body(pair[0], stretch)
		body.collision_layer = 2
		forget_messages("Failed to correctly scale")
		await check_surface(crowd, Vector3.ONE, 2.5, 0.05)
		body.free()
		twin.free()


func test_convex_points_may_be_flat_or_repeated() -> void:
	var crowd := add_crowd(false)
	var shape := ConvexPolygonShape3D.new()
	shape.points = grid(Vector3.UP, 5) + grid(Vector3.UP, 5) + grid(Vector3.DOWN, 5)
	add_body(shape, at(0, 0, 0))
	var corners := grid(Vector3(0, 9, 0), 2, 3.9)
	check_near(crowd.project_to_ground(corners)[3].y, 1.0, 1e-4)
	shape.points = grid(Vector3.UP * 2, 5)
	crowd.refresh_bodies(self)
	for ground in crowd.project_to_ground(corners):
		check_near(ground.y, 2.0, 1e-4)


## This uses no rays, because Godot 4.6's Jolt reverses the sign of the plane's distance.
func test_a_world_boundary_is_a_plane() -> void:
	var shape := WorldBoundaryShape3D.new()
	shape.plane = Plane(Vector3(0.1, 1, 0).normalized(), 2)
	var body := add_body(shape, Transform3D(Basis.from_euler(Vector3(0.2, 1, 0)), Vector3(0, -3, 0)))
	for ground in add_crowd(false).project_to_ground(grid(Vector3.ZERO, 3, 10)):
		check_near((body.transform * shape.plane).distance_to(ground), 0.0, 1e-4)


func test_csg_shapes_count_and_may_change() -> void:
	var crowd := add_crowd(false)
	var slab := CSGBox3D.new()
	var pit := CSGSphere3D.new()
	slab.size = Vector3(6, 2, 6)
	slab.use_collision = true
	slab.position = Vector3(1, 2, 0)
	pit.operation = CSGShape3D.OPERATION_SUBTRACTION
	pit.position.y = 1
	slab.add_child(pit)
	add_child(slab)
	for radius: float in [0.8, 1.6]:
		pit.radius = radius
		await get_tree().process_frame
		run(crowd, 0.2)
		await check_surface(crowd, Vector3.ZERO, 4)


func test_grid_maps_count_and_may_change() -> void:
	var crowd := add_crowd(false)
	var map := GridMap.new()
	map.mesh_library = MeshLibrary.new()
	map.mesh_library.create_item(3)
	map.mesh_library.set_item_shapes(3, [box(2, 0.5, 1), at(0, 0.3, 0.4)])
	map.rotation.y = 0.3
	map.cell_scale = 0.9
	add_child(map)
	for round_number in 2:
		for i in 20:
			map.set_cell_item(Vector3i(random.randi_range(-3, 2), round_number, random.randi_range(-3, 2)), 3, i)
		await get_tree().process_frame
		run(crowd, 0.2)
		await check_surface(crowd, Vector3.ZERO, 5)
