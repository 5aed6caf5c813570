# The rules: soldiers hold a breach in the town's wall against a horde that makes for the square.
extends Node3D

const SOLDIERS := 1
const HORDE := 2
const HORDE_SIZE := 20000
const HORDE_COLUMNS := 200
const SOLDIER_COLOR := Color(0.15, 0.4, 1)
const HORDE_COLOR := Color(0.62, 0.12, 0.1)
const TICKS_PER_ROUND := 20
const ROUNDS_OF_HEALTH := 90
const HELP := "Drag to select, right click to send. Space: shell the cursor. G: gate. WASD and wheel: camera."

@export var soldier: JostleProfile
@export var ghoul: JostleProfile
@export var spear: JostleQuery

var wounds: Dictionary[int, int] = {}
var slain := 0
var intruders := 0

@onready var crowd: JostleCrowd = %Crowd


func _ready() -> void:
	var line := crowd.spawn(ranks(Vector3(0, 0, 0), 48, 16, 0.92), soldier, SOLDIERS)
	crowd.set_holding(line, true)
	crowd.spawn(ranks(Vector3(-28, 0, 34), 120, 8, 1.1), soldier, SOLDIERS)
	crowd.spawn(ranks(Vector3(28, 0, 34), 120, 8, 1.1), soldier, SOLDIERS)
	crowd.set_colors(crowd.get_agents(SOLDIERS), [SOLDIER_COLOR])
	raise_horde(Vector3(0, 0, -130), HORDE_SIZE)


func _physics_process(_delta: float) -> void:
	if Engine.get_physics_frames() % TICKS_PER_ROUND == 0:
		fight()
		show_status()


## Returns the positions of a block, whose first rank is centred on `start`.
func ranks(start: Vector3, count: int, columns: int, spacing: float) -> PackedVector3Array:
	var positions := PackedVector3Array()
	for i in count:
		positions.append(start + Vector3(i % columns - (columns - 1) / 2.0, 0, floori(i / float(columns))) * spacing)
	return positions


func raise_horde(start: Vector3, count: int) -> void:
	var ids := crowd.spawn(crowd.project_to_ground(ranks(start, count, mini(count, HORDE_COLUMNS), 1)), ghoul, HORDE)
	var colors := PackedColorArray()
	for i in count:
		colors.append(HORDE_COLOR.darkened(randf() * 0.55))
	crowd.set_colors(ids, colors)
	crowd.send_to(ids, %Square.position, 5)


func slay(ids: PackedInt64Array) -> void:
	var before := crowd.get_agent_count(HORDE)
	crowd.despawn(ids)
	var count := before - crowd.get_agent_count(HORDE)
	slain += count
	raise_horde(Vector3(0, 0, -135), count)


## Each soldier strikes the nearest enemy in reach, and is worn down by it.
func fight() -> void:
	var answers := crowd.query_from(spear, crowd.get_agents(SOLDIERS))
	await answers.answered
	crowd.face_toward(answers.get_askers(), answers.get_points())
	slay(answers.get_ids())
	for id in answers.get_askers():
		wounds[id] = wounds.get(id, 0) + 1
		if wounds[id] == ROUNDS_OF_HEALTH:
			crowd.despawn([id])


func show_status() -> void:
	%Status.text = "%s\nSoldiers: %d   Horde: %d   Slain: %d   Reached the square: %d   Solve: %.1f ms" % [HELP,
			crowd.get_agent_count(SOLDIERS), crowd.get_agent_count(HORDE), slain, intruders, crowd.get_solve_time() * 1000]


func of_team(ids: PackedInt64Array, team: int) -> PackedInt64Array:
	var teams := crowd.get_teams(ids)
	var members := PackedInt64Array()
	for i in ids.size():
		if teams[i] == team:
			members.append(ids[i])
	return members


func _on_arrived(ids: PackedInt64Array) -> void:
	crowd.set_holding(of_team(ids, SOLDIERS), true)


func _on_square_entered(ids: PackedInt64Array, _area: Area3D) -> void:
	intruders += of_team(ids, HORDE).size()


## They fly for a moment first.
func _on_blasted(ids: PackedInt64Array, _strengths: PackedFloat32Array, _blast: JostleBlast) -> void:
	get_tree().create_timer(1.5, false, true).timeout.connect(slay.bind(ids))
