# What the suites share: assertions, and short ways to build a scene. A test's nodes are freed with it.
extends Node3D

const DT := 1.0 / 60.0


func check(condition: bool, what: String) -> void:
	if not condition:
		push_error("expected " + what)


func check_equal(actual: Variant, expected: Variant) -> void:
	check(actual == expected, "%s, but got %s" % [expected, actual])


func check_near(actual: Variant, expected: Variant, tolerance: float) -> void:
	var error: float = absf(actual - expected) if actual is float else (actual - expected).length()
	check(error <= tolerance, "%s within %s, but got %s" % [expected, tolerance, actual])


## Requires that exactly one error or warning has been printed since the last call, and that it has the text.
func check_message(text: String) -> void:
	var messages: Logger = get_parent().messages
	if messages.texts.size() == 1 and text in messages.texts[0]:
		messages.texts.clear()
	else:
		push_error("expected one message with \"%s\"" % text)


func forget_messages(text: String) -> void:
	var messages: Logger = get_parent().messages
	messages.texts = Array(messages.texts).filter(func(message: String) -> bool: return text not in message)


## The crowd steps only when a test says so.
func add_crowd(has_floor := true) -> JostleCrowd:
	var crowd := JostleCrowd.new()
	crowd.auto_step = false
	crowd.endless_floor = has_floor
	add_child(crowd)
	return crowd


func run(crowd: JostleCrowd, seconds: float) -> void:
	for i in roundi(seconds / DT):
		crowd.step(DT)


func add_body(shape: Shape3D, placement: Transform3D, body: CollisionObject3D = null) -> CollisionObject3D:
	body = body if body else StaticBody3D.new()
	var collision := CollisionShape3D.new()
	collision.shape = shape
	body.add_child(collision)
	body.transform = placement
	add_child(body)
	return body


## Without sync_to_physics, a new transform takes effect at once.
func add_animatable(shape: Shape3D, placement: Transform3D) -> AnimatableBody3D:
	var body := AnimatableBody3D.new()
	body.sync_to_physics = false
	return add_body(shape, placement, body)


func box(x: float, y: float, z: float) -> BoxShape3D:
	var shape := BoxShape3D.new()
	shape.size = Vector3(x, y, z)
	return shape


func at(x: float, y: float, z: float) -> Transform3D:
	return Transform3D(Basis(), Vector3(x, y, z))


func grid(centre: Vector3, side: int, spacing := 1.0) -> PackedVector3Array:
	var positions := PackedVector3Array()
	for row in side:
		for column in side:
			positions.append(centre + Vector3(column - (side - 1) / 2.0, 0, row - (side - 1) / 2.0) * spacing)
	return positions


func feet(crowd: JostleCrowd, ids: PackedInt64Array) -> Vector3:
	return crowd.get_positions(ids)[0]


## Returns an array that gains the arguments of each emission.
func listen(source: Signal) -> Array:
	var heard := []
	source.connect(func(...arguments: Array) -> void: heard.append(arguments))
	return heard
