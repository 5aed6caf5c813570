# Plays and frees a scene many times. LeakSanitizer watches the extension's own allocations, and this the rest.
extends "res://suite.gd"

const Town := preload("res://town.gd")


func pack_scene() -> PackedScene:
	var root := Node3D.new()
	var crowd := JostleCrowd.new()
	var view := JostleMultiMeshInstance3D.new()
	var packed := PackedScene.new()
	Town.build(root)
	crowd.name = "Crowd"
	crowd.default_profile = JostleProfile.new()
	view.multimesh = MultiMesh.new()
	crowd.add_child(view)
	root.add_child(crowd)
	for node in root.find_children("*", "", true, false):
		node.owner = root
	packed.pack(root)
	root.free()
	return packed


## It ends with requests that no step will answer.
func play(packed: PackedScene) -> void:
	var root := packed.instantiate()
	var crowd: JostleCrowd = root.get_node("Crowd")
	add_child(root)
	var ids := crowd.spawn(crowd.project_to_ground(Town.starts(200)), JostleProfile.new())
	crowd.send_to(ids, Vector3(-30, 2, 0))
	for tick in 3:
		await get_tree().process_frame
		crowd.add_blasts(JostleBlast.new(), [Vector3(-45, 2, 0)])
		crowd.query_from(JostleQuery.new(), ids)
	root.queue_free()
	await get_tree().process_frame
	await get_tree().process_frame


func count_entries(folder: String) -> int:
	var listing := DirAccess.open(folder)
	return listing.get_files().size() + listing.get_directories().size()


## The solver maps its large arrays, which LeakSanitizer does not follow.
func mapped_mib() -> float:
	return int(FileAccess.open("/proc/self/statm", FileAccess.READ).get_line().get_slice(" ", 0)) / 256.0


func usage() -> PackedInt64Array:
	return [Performance.get_monitor(Performance.OBJECT_COUNT), count_entries("/proc/self/task"), count_entries("/proc/self/fd")]


func test_reloading_a_scene_leaves_no_object_thread_descriptor_or_memory() -> void:
	var packed := pack_scene()
	for i in 3:
		await play(packed)
	var before := usage()
	var mapped := mapped_mib()
	var memory := OS.get_static_memory_usage()
	for i in 10:
		await play(packed)
	check_equal(OS.get_static_memory_usage() - memory, 0)
	check_equal(usage(), before)
	check(mapped_mib() - mapped < 200, "less than one world's memory to stay mapped")
