# Unloads and loads the extension itself. No script here names its classes, since that would keep them in use.
extends Node

const EXTENSION := "res://addons/jostle/jostle.gdextension"


func play() -> int:
	var crowd: Node = ClassDB.instantiate("JostleCrowd")
	add_child(crowd)
	crowd.send_to(crowd.spawn([Vector3.ZERO]), Vector3.ONE)
	crowd.step(0.1)
	var result: int = crowd.get_state_hash()
	crowd.free()
	return result


func test_the_extension_works_after_each_reload() -> void:
	var expected := play()
	for i in 3:
		GDExtensionManager.unload_extension(EXTENSION)
		if ClassDB.class_exists("JostleCrowd"):
			push_error("expected the classes to be gone")
		GDExtensionManager.load_extension(EXTENSION)
		if play() != expected:
			push_error("expected the same hash")
