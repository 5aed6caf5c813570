# Pans with WASD, and zooms with the wheel.
extends Camera3D


func _process(delta: float) -> void:
	var right := int(Input.is_physical_key_pressed(KEY_D)) - int(Input.is_physical_key_pressed(KEY_A))
	var back := int(Input.is_physical_key_pressed(KEY_S)) - int(Input.is_physical_key_pressed(KEY_W))
	position += Vector3(right, 0, back) * position.y * delta


func _unhandled_input(event: InputEvent) -> void:
	if event is InputEventMouseButton and event.pressed:
		if event.button_index == MOUSE_BUTTON_WHEEL_UP and position.y > 15:
			position -= basis.z * 6
		elif event.button_index == MOUSE_BUTTON_WHEEL_DOWN and position.y < 150:
			position += basis.z * 6
