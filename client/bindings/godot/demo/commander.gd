# Turns the player's input into selections and orders.
extends Control

const Battle := preload("res://battle.gd")
const SELECTED_COLOR := Color(1, 0.9, 0.2)
const SPACING := 1.05

@export var shell: JostleBlast

var selected := PackedInt64Array()
var drag := Rect2()
var is_dragging := false
var is_gate_open := false
var cursor := Vector2.ZERO

@onready var crowd: JostleCrowd = %Crowd
@onready var camera: Camera3D = %Camera


func _unhandled_input(event: InputEvent) -> void:
	if event is InputEventMouse:
		cursor = event.position
		drag.end = cursor
		queue_redraw()
	if event is InputEventMouseButton and event.button_index == MOUSE_BUTTON_LEFT:
		is_dragging = event.pressed
		if is_dragging:
			drag = Rect2(cursor, Vector2.ZERO)
		else:
			select(crowd.get_agents_on_screen(camera, drag, Battle.SOLDIERS))
	elif event is InputEventMouseButton and event.button_index == MOUSE_BUTTON_RIGHT and event.pressed:
		at_cursor(send_selected)
	elif event is InputEventKey and event.pressed and not event.echo:
		if event.keycode == KEY_SPACE:
			at_cursor(func(point: Vector3) -> void: crowd.add_blasts(shell, [point + Vector3.UP]))
		elif event.keycode == KEY_G:
			toggle_gate()


func _draw() -> void:
	if is_dragging:
		draw_rect(drag.abs(), SELECTED_COLOR, false, 2)


func select(ids: PackedInt64Array) -> void:
	crowd.set_colors(selected, [Battle.SOLDIER_COLOR])
	selected = ids
	crowd.set_colors(selected, [SELECTED_COLOR])


## Calls `action` with the point of the level that is under the cursor, if there is one.
func at_cursor(action: Callable) -> void:
	var ray := JostleQuery.new()
	ray.kind = JostleQuery.KIND_SWEEP
	ray.targets = JostleQuery.TARGETS_BODIES
	ray.distance = camera.far
	var answers := crowd.query_at(ray, [camera.project_ray_origin(cursor)], [camera.project_ray_normal(cursor)])
	await answers.answered
	for point in answers.get_points():
		action.call(point)


## The selection forms a block that is about three times as wide as it is deep.
func send_selected(target: Vector3) -> void:
	var ids := crowd.filter_agents(selected)
	var columns := ceili(sqrt(ids.size() * 3))
	var offsets := PackedVector2Array()
	for i in ids.size():
		offsets.append(Vector2(i % columns - (columns - 1) / 2.0, floori(i / float(columns))) * SPACING)
	crowd.set_holding(ids, false)
	crowd.send_to(ids, target, 0, offsets)


func toggle_gate() -> void:
	is_gate_open = not is_gate_open
	var tween := create_tween().set_process_mode(Tween.TWEEN_PROCESS_PHYSICS)
	tween.tween_property(%Gate, "position:y", 6.0 if is_gate_open else 2.5, 2)
