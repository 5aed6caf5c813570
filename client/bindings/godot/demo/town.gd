# Builds the terrain and the town from ordinary static bodies. Nothing here knows of the crowd.
@tool
extends Node3D

const SAMPLES := 161
const CELL := 2.0
const STONE := Color(0.6, 0.58, 0.55)
const PLASTER := Color(0.85, 0.8, 0.68)
const TILES := Color(0.36, 0.38, 0.45)


func _ready() -> void:
	add_terrain()
	# The north wall has the breach in its middle, and the gate at x = 30.
	for span: Vector2 in [Vector2(-48, -7.5), Vector2(7.5, 26), Vector2(34, 48)]:
		add_box(Vector3(span.y - span.x, 5, 2), Vector3((span.x + span.y) / 2, 2.5, 0), STONE)
	add_box(Vector3(96, 5, 2), Vector3(0, 2.5, 70), STONE)
	for side: float in [-1.0, 1.0]:
		add_box(Vector3(2, 5, 70), Vector3(48 * side, 2.5, 35), STONE)
		for place: Vector2 in [Vector2(48 * side, 0), Vector2(48 * side, 70), Vector2(30 + 6.5 * side, 0)]:
			add_tower(place)
		for house: Vector3 in [Vector3(16, 14, 0.2), Vector3(28, 13, -0.1), Vector3(40, 17, 1.5), Vector3(11, 27, 1.4),
				Vector3(22, 26, 0), Vector3(39, 31, 0.3), Vector3(17, 42, 1.6), Vector3(39, 47, 1.2), Vector3(12, 57, 0)]:
			add_house(Vector2(house.x * side, house.y + side), house.z * side)


## The town is on level ground, and the hills rise around it.
func height_at(x: float, z: float) -> float:
	var outside := maxf(absf(x) - 54, absf(z - 35) - 42)
	return smoothstep(0, 45, outside) * (3.5 + 2.5 * sin(x * 0.06 + 1) * cos(z * 0.08) + sin(x * 0.13 + z * 0.1))


func add_terrain() -> void:
	var plane := PlaneMesh.new()
	plane.size = Vector2.ONE * (SAMPLES - 1)
	plane.subdivide_width = SAMPLES - 2
	plane.subdivide_depth = SAMPLES - 2
	var arrays := plane.get_mesh_arrays()
	var vertices: PackedVector3Array = arrays[Mesh.ARRAY_VERTEX]
	var heights := PackedFloat32Array()
	for i in vertices.size():
		vertices[i].y = height_at(vertices[i].x * CELL, vertices[i].z * CELL) / CELL
		heights.append(vertices[i].y)
	# A PlaneMesh starts from the far corner.
	heights.reverse()
	var surface := SurfaceTool.new()
	surface.create_from_arrays(arrays)
	surface.generate_normals()
	var shape := HeightMapShape3D.new()
	shape.map_width = SAMPLES
	shape.map_depth = SAMPLES
	shape.map_data = heights
	add_body(shape, surface.commit(), Vector3.ZERO, Color(0.36, 0.45, 0.25)).scale = Vector3.ONE * CELL


func add_body(shape: Shape3D, mesh: Mesh, place: Vector3, color: Color) -> StaticBody3D:
	var body := StaticBody3D.new()
	var collision := CollisionShape3D.new()
	var model := MeshInstance3D.new()
	collision.shape = shape
	model.mesh = mesh
	model.material_override = StandardMaterial3D.new()
	model.material_override.albedo_color = color
	body.position = place
	body.add_child(collision)
	body.add_child(model)
	add_child(body)
	return body


func add_box(size: Vector3, place: Vector3, color: Color) -> StaticBody3D:
	var shape := BoxShape3D.new()
	var mesh := BoxMesh.new()
	shape.size = size
	mesh.size = size
	return add_body(shape, mesh, place, color)


func add_tower(place: Vector2) -> void:
	var shape := CylinderShape3D.new()
	var mesh := CylinderMesh.new()
	shape.radius = 3
	shape.height = 9
	mesh.top_radius = shape.radius
	mesh.bottom_radius = shape.radius
	mesh.height = shape.height
	add_body(shape, mesh, Vector3(place.x, 4.5, place.y), STONE)


func add_house(place: Vector2, angle: float) -> void:
	var roof := PrismMesh.new()
	roof.size = Vector3(6.6, 2.4, 8.6)
	add_box(Vector3(6, 3.6, 8), Vector3(place.x, 1.8, place.y), PLASTER).rotation.y = angle
	add_body(roof.create_convex_shape(), roof, Vector3(place.x, 4.8, place.y), TILES).rotation.y = angle
