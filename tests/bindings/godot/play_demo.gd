# Plays the demo with the mouse, as a player would. With a display, a user argument names a screenshot to save.
extends SceneTree

const TARGET := Vector3(0, 0, 7)

var battle: Node3D
var crowd: JostleCrowd
var camera: Camera3D
var has_failed := false


func check(condition: bool, what: String) -> void:
	if not condition:
		push_error("expected " + what)
		has_failed = true


func click(button: MouseButton, is_pressed: bool, point: Vector3) -> void:
	var event := InputEventMouseButton.new()
	event.button_index = button
	event.pressed = is_pressed
	event.position = camera.unproject_position(point)
	root.push_input(event)


func press(key: Key) -> void:
	var event := InputEventKey.new()
	event.keycode = key
	event.pressed = true
	root.push_input(event)


func wait(seconds: float) -> void:
	await create_timer(seconds).timeout


## Selects the reserve on one side of the town, and sends it away.
func command(x: float, target: Vector3) -> PackedInt64Array:
	click(MOUSE_BUTTON_LEFT, true, Vector3(x + 14 * signf(-x), 0, 28))
	click(MOUSE_BUTTON_LEFT, false, Vector3(x + 8 * signf(x), 0, 52))
	click(MOUSE_BUTTON_RIGHT, true, target)
	await wait(0.1)
	return battle.get_node("%Commander").selected


func count_inside(team: int) -> int:
	var count := 0
	for point in crowd.get_positions(crowd.get_agents(team)):
		count += int(absf(point.x) < 47 and point.z > 3 and point.z < 69)
	return count


func save_screenshot(path: String) -> void:
	RenderingServer.render_loop_enabled = true
	await process_frame
	await RenderingServer.frame_post_draw
	root.get_texture().get_image().save_png(path)


func _initialize() -> void:
	RenderingServer.render_loop_enabled = false
	root.size = Vector2i(1280, 720)
	change_scene_to_file("res://battle.tscn")
	await scene_changed
	battle = current_scene
	crowd = battle.crowd
	camera = battle.get_node("%Camera")
	check(crowd.get_warnings().is_empty(), "no configuration warning")
	var reserve := await command(-28, TARGET)
	check(reserve.size() == 120, "the west reserve to be selected, not %d soldiers" % reserve.size())
	await wait(24)
	for point in crowd.get_positions(reserve):
		check(point.distance_to(TARGET) < 14, "a soldier to have come from %s" % point)
	await command(28, Vector3(30, 0, 4))
	await wait(5)
	click(MOUSE_BUTTON_MIDDLE, true, Vector3(-14, 0, -14))
	press(KEY_SPACE)
	await wait(0.7)
	for path in OS.get_cmdline_user_args():
		await save_screenshot(path)
	var slain: int = battle.slain
	await wait(1)
	check(slain > 100 and battle.slain > slain + 100, "the spears and then the shell to kill")
	check(crowd.get_agent_count(battle.HORDE) == 20000, "a whole horde")
	check(count_inside(battle.HORDE) == 0, "the wall to hold")
	press(KEY_G)
	await wait(3)
	check(battle.get_node("%Gate").position.y == 6, "an open gate")
	if not has_failed:
		print("The demo works.")
	quit(int(has_failed))
