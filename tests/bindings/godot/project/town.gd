# The scene of the hash check and the benchmark. native_town.c builds the same one through the C API.
extends RefCounted

const SIDE := 257
const COLUMNS := 125
const TARGET := Vector3(100, 3, 0)


## Every height is exact in a float.
static func height_at(x: int, z: int) -> float:
	return (absi((x + 128) % 32 - 16) + absi((z + 128) % 48 - 24)) / 16.0


static func add_shape(parent: Node, shape: Shape3D, position: Vector3) -> void:
	var body := StaticBody3D.new()
	var collision := CollisionShape3D.new()
	collision.shape = shape
	body.position = position
	body.add_child(collision)
	parent.add_child(body)


static func build(parent: Node) -> void:
	var heights := PackedFloat32Array()
	for z in SIDE:
		for x in SIDE:
			heights.append(height_at(x - 128, z - 128))
	var terrain := HeightMapShape3D.new()
	terrain.map_width = SIDE
	terrain.map_depth = SIDE
	terrain.map_data = heights
	add_shape(parent, terrain, Vector3.ZERO)
	var house := BoxShape3D.new()
	house.size = Vector3(8, 8, 8)
	var tower := CylinderShape3D.new()
	tower.radius = 4
	tower.height = 8
	for row in 9:
		for column in 5:
			var shape: Shape3D = house if (row + column) % 3 else tower
			add_shape(parent, shape, Vector3(column * 20 - 36, 3, row * 20 - 80))


## The front rank comes first, so that a smaller crowd also meets the houses.
static func starts(count: int) -> PackedVector3Array:
	var positions := PackedVector3Array()
	for i in count:
		var x := -45 - floori(i / float(COLUMNS))
		var z := i % COLUMNS - 62
		positions.append(Vector3(x, height_at(x, z), z))
	return positions


static func add_crowd(parent: Node, count: int) -> JostleCrowd:
	var crowd := JostleCrowd.new()
	parent.add_child(crowd)
	crowd.send_to(crowd.spawn(starts(count)), TARGET)
	return crowd
