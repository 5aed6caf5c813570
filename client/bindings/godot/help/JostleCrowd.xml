<?xml version="1.0" encoding="UTF-8" ?>
<class name="JostleCrowd" inherits="Node3D">
	<brief_description>
		Simulates thousands of agents that find their way, avoid each other and walk on the scene.
	</brief_description>
	<description>
		Agents are upright capsules. They are not nodes: each has an id, and every method takes a packed array of ids, so one call serves a whole army. Positions are global, and are those of the feet. Draw the agents with a [JostleMultiMeshInstance3D].
		[codeblock]
		var ids := crowd.spawn(positions, profile)
		crowd.send_to(ids, Vector3(40, 0, 25))
		[/codeblock]
		Agents collide with each [StaticBody3D], [GridMap] and [CSGShape3D] in the crowd's [World3D]. An [AnimatableBody3D] pushes and carries them, and a [CharacterBody3D] pushes them. Agents do not push or block any of Godot's bodies, and Godot's ray casts do not find them: use [method query_at].
		Three groups change that. A body in [code]jostle_ignore[/code] is left out. One in [code]jostle_obstacle[/code], such as a [RigidBody3D], counts as animatable. An [Area3D] in [code]jostle_sensor[/code] emits [signal area_entered]. A character's team is its metadata [code]jostle_team[/code].
		Ids of agents are positive, and one that has been despawned never names another agent. Ids of bodies are negative; see [method get_collider]. Methods skip the ids that name no agent. Where a method takes a second array, that has one item for each id, or a single item for all. A call with a bad argument prints an error and changes nothing.
	</description>
	<tutorials>
	</tutorials>
	<methods>
		<method name="add_blasts">
			<return type="void" />
			<param index="0" name="blast" type="JostleBlast" />
			<param index="1" name="positions" type="PackedVector3Array" />
			<description>
				Sets off [param blast] at each position, at the start of the next step. A step can have 4,096 blasts. See [signal blasted].
			</description>
		</method>
		<method name="apply_impulses">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="impulses" type="PackedVector3Array" />
			<description>
				Changes each agent's velocity by the impulse divided by its mass, at the start of the next step. Use it for jumps and knock-backs.
			</description>
		</method>
		<method name="despawn">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<description>
				Removes the agents.
			</description>
		</method>
		<method name="face_toward">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="points" type="PackedVector3Array" />
			<description>
				Turns the agents toward the points, at [member JostleProfile.turn_speed]. One that walks faces its motion instead. A point of [constant Vector3.INF] is ignored.
			</description>
		</method>
		<method name="filter_agents" qualifiers="const">
			<return type="PackedInt64Array" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="states" type="int" default="0" />
			<description>
				Returns the ids that name agents, and whose last step had all of the [enum State] flags in [param states].
			</description>
		</method>
		<method name="follow">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="target" type="Node3D" />
			<param index="2" name="radius" type="float" default="0.0" />
			<param index="3" name="offsets" type="PackedVector2Array" default="PackedVector2Array()" />
			<description>
				As [method send_to], but to wherever [param target] is in each step. If it leaves the tree, the agents go to where it last was.
			</description>
		</method>
		<method name="get_agent_count" qualifiers="const">
			<return type="int" />
			<param index="0" name="team" type="int" default="-1" />
			<param index="1" name="profile" type="JostleProfile" default="null" />
			<description>
				Returns the size of what [method get_agents] would return.
			</description>
		</method>
		<method name="get_agents" qualifiers="const">
			<return type="PackedInt64Array" />
			<param index="0" name="team" type="int" default="-1" />
			<param index="1" name="profile" type="JostleProfile" default="null" />
			<description>
				Returns the agents that have the team and the profile. [code]-1[/code] and [code]null[/code] mean any.
			</description>
		</method>
		<method name="get_agents_on_screen" qualifiers="const">
			<return type="PackedInt64Array" />
			<param index="0" name="camera" type="Camera3D" />
			<param index="1" name="rect" type="Rect2" />
			<param index="2" name="team" type="int" default="-1" />
			<param index="3" name="profile" type="JostleProfile" default="null" />
			<description>
				As [method get_agents], but only those that [param camera] shows in a rectangle of its viewport, even behind walls. A rectangle without area is a click, and one with a negative size is allowed.
			</description>
		</method>
		<method name="get_collider" qualifiers="const">
			<return type="Node3D" />
			<param index="0" name="id" type="int" />
			<description>
				Returns the node for a negative id from a hit or a signal, or [code]null[/code]. The endless floor has the id 0.
			</description>
		</method>
		<method name="get_facings" qualifiers="const">
			<return type="PackedVector3Array" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<description>
				Returns the horizontal unit vector that each agent faces, or zero for an id that names none.
			</description>
		</method>
		<method name="get_positions" qualifiers="const">
			<return type="PackedVector3Array" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<description>
				Returns each agent's feet, or [constant Vector3.INF] for an id that names none.
			</description>
		</method>
		<method name="get_pressures" qualifiers="const">
			<return type="PackedFloat32Array" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<description>
				Returns the summed force of other agents on each one in the last step, in newtons. Use it for crush damage.
			</description>
		</method>
		<method name="get_solve_time" qualifiers="const">
			<return type="float" />
			<description>
				Returns how long the solver took for the last step, in seconds.
			</description>
		</method>
		<method name="get_state_hash" qualifiers="const">
			<return type="int" />
			<description>
				Returns a hash of all agents after the last step. Lockstep peers that have the same scene, and have made the same calls, have the same hash.
			</description>
		</method>
		<method name="get_states" qualifiers="const">
			<return type="PackedInt32Array" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<description>
				Returns each agent's [enum State] flags from the last step.
			</description>
		</method>
		<method name="get_teams" qualifiers="const">
			<return type="PackedInt32Array" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<description>
				Returns each agent's team, or [code]-1[/code] for an id that names none.
			</description>
		</method>
		<method name="get_velocities" qualifiers="const">
			<return type="PackedVector3Array" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<description>
				Returns each agent's velocity, or zero for an id that names none.
			</description>
		</method>
		<method name="get_warnings" qualifiers="const">
			<return type="PackedStringArray" />
			<description>
				Returns the configuration warnings that the editor would show, for checking a scene from a script.
			</description>
		</method>
		<method name="project_to_ground">
			<return type="PackedVector3Array" />
			<param index="0" name="positions" type="PackedVector3Array" />
			<param index="1" name="max_distance" type="float" default="0.0" />
			<param index="2" name="collision_mask" type="int" default="4294967295" />
			<description>
				Returns the positions, each moved up or down to the highest body in [param collision_mask]. One without ground is returned unchanged. If [param max_distance] is not 0, it looks only that far up and down, which selects a storey.
				It answers at once, and so works in [method Node._ready]. It makes the next step solve every resting agent, so in each tick prefer [constant JostleQuery.KIND_GROUND].
			</description>
		</method>
		<method name="query_at">
			<return type="JostleAnswers" />
			<param index="0" name="query" type="JostleQuery" />
			<param index="1" name="positions" type="PackedVector3Array" />
			<param index="2" name="directions" type="PackedVector3Array" default="PackedVector3Array()" />
			<description>
				Asks [param query] at each position. The next step answers them, from where the agents end it.
				[param directions] is for a sector, a sweep or a box, and is [constant Vector3.FORWARD] if it is empty. For a path it has the ends of the paths, and the walker has the size of [member default_profile].
			</description>
		</method>
		<method name="query_from">
			<return type="JostleAnswers" />
			<param index="0" name="query" type="JostleQuery" />
			<param index="1" name="ids" type="PackedInt64Array" />
			<param index="2" name="directions" type="PackedVector3Array" default="PackedVector3Array()" />
			<description>
				As [method query_at], but from each agent's feet, and without finding the agent itself. Empty [param directions] mean each agent's facing, and a [member JostleQuery.team] of 0 means its team. A path is for that agent's profile.
				[codeblock]
				var answers := crowd.query_from(nearest_enemy, archers)
				await answers.answered
				crowd.face_toward(answers.get_askers(), answers.get_points())
				[/codeblock]
			</description>
		</method>
		<method name="refresh_bodies">
			<return type="void" />
			<param index="0" name="root" type="Node" />
			<description>
				Has the next step read the bodies at and under [param root] again. A body or a collision shape that is added or removed needs no call. Other changes to static bodies are looked for in turn, 80 shapes in every tenth step, so call this to make one count at once. Call it too after editing the shapes of a [MeshLibrary].
			</description>
		</method>
		<method name="restart">
			<return type="void" />
			<description>
				Goes on after [signal failed], and reads the project settings again. The agents are kept.
			</description>
		</method>
		<method name="send_to">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="target" type="Vector3" />
			<param index="2" name="radius" type="float" default="0.0" />
			<param index="3" name="offsets" type="PackedVector2Array" default="PackedVector2Array()" />
			<description>
				Orders the agents to find their way to [param target]. They stop within [param radius] of it, or as near as earlier arrivals allow. 0 means their own radius. [param offsets] gives each its place in a formation, along x and z.
				Repeating an order does not disturb it. Routes are shared by the agents that have the same target, so prefer offsets to a target for each. See [signal arrived] and [signal route_failed].
			</description>
		</method>
		<method name="send_to_nearest">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="targets" type="PackedVector3Array" />
			<param index="2" name="radius" type="float" default="0.0" />
			<description>
				As [method send_to], but each agent goes to the target with the shortest route. There may be 4,096 targets.
			</description>
		</method>
		<method name="set_colors">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="colors" type="PackedColorArray" />
			<description>
				Sets the instance colours, for a [MultiMesh] that has [member MultiMesh.use_colors]. They start white.
			</description>
		</method>
		<method name="set_custom_data">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="data" type="PackedColorArray" />
			<description>
				Sets the [code]INSTANCE_CUSTOM[/code] of a shader, for a [MultiMesh] that has [member MultiMesh.use_custom_data]. Use it to choose animations.
			</description>
		</method>
		<method name="set_holding">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="holding" type="bool" />
			<description>
				Other agents cannot move one that holds, so a line of them is a wall. Its own orders, impulses and bodies still move it. Two that hold do not collide with each other.
			</description>
		</method>
		<method name="set_hostile">
			<return type="void" />
			<param index="0" name="team" type="int" />
			<param index="1" name="other_team" type="int" />
			<param index="2" name="hostile" type="bool" default="true" />
			<description>
				Makes two teams hostile to each other, or neutral again, for [constant JostleQuery.TEAM_HOSTILE].
			</description>
		</method>
		<method name="set_profile">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="profile" type="JostleProfile" />
			<description>
				Gives the agents another profile. [code]null[/code] means [member default_profile].
			</description>
		</method>
		<method name="set_team">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="team" type="int" />
			<description>
				Gives the agents another team, from 0 to 65535.
			</description>
		</method>
		<method name="set_travel_cost">
			<return type="void" />
			<param index="0" name="body_layers" type="int" />
			<param index="1" name="cost" type="float" />
			<param index="2" name="agent_layers" type="int" default="4294967295" />
			<description>
				Sets the cost of a metre, for routes over bodies in [param body_layers], and through such bodies that an agent does not collide with. It is from 0.125 to 100, and other ground costs 1. [constant @GDScript.INF] bars them. It applies to the profiles in [param agent_layers], and does not change their speed.
			</description>
		</method>
		<method name="spawn">
			<return type="PackedInt64Array" />
			<param index="0" name="positions" type="PackedVector3Array" />
			<param index="1" name="profile" type="JostleProfile" default="null" />
			<param index="2" name="team" type="int" default="0" />
			<description>
				Adds an agent at each position, and returns their ids. A [param profile] of [code]null[/code] means [member default_profile]. Agents with the same [param team], other than 0, are allies. See [method project_to_ground].
			</description>
		</method>
		<method name="steer">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="velocities" type="PackedVector3Array" />
			<description>
				Replaces any order with a velocity that the agents try to keep. Avoidance still bends it.
			</description>
		</method>
		<method name="steer_toward">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="points" type="PackedVector3Array" />
			<description>
				As [method steer], toward where each point is now, at the profile's speed. The agents find no route, and do not stop at the point. One whose point is [constant Vector3.INF], as for a target that is gone, stops.
			</description>
		</method>
		<method name="step">
			<return type="void" />
			<param index="0" name="delta" type="float" />
			<description>
				Advances the crowd by [param delta] seconds, from 0.0001 to 0.25, and emits the signals. It is for use without [member auto_step].
			</description>
		</method>
		<method name="stop">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<description>
				Ends any order or steering.
			</description>
		</method>
		<method name="teleport">
			<return type="void" />
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="positions" type="PackedVector3Array" />
			<description>
				Puts the agents at the positions, at rest and without interpolation. They keep their orders.
			</description>
		</method>
	</methods>
	<members>
		<member name="auto_step" type="bool" setter="set_auto_step" getter="get_auto_step" default="true">
			Steps in each physics tick, before this node's [method Node._physics_process]. Turn it off to call [method step] yourself, as a lockstep game does.
		</member>
		<member name="backend" type="int" setter="set_backend" getter="get_backend" enum="JostleCrowd.Backend" default="0">
			Where the steps are solved. The results are the same.
		</member>
		<member name="default_profile" type="JostleProfile" setter="set_default_profile" getter="get_default_profile" default="null">
			The profile of agents that have none. If it is [code]null[/code], they have the values of a new [JostleProfile].
		</member>
		<member name="endless_floor" type="bool" setter="set_endless_floor" getter="get_endless_floor" default="false">
			Adds a floor at height 0, on layer 1.
		</member>
		<member name="reserved_agents" type="int" setter="set_reserved_agents" getter="get_reserved_agents" default="65536">
			The solver's initial capacity. Going past it is allowed, and costs one slow step, in which the level and the routes are built again.
		</member>
		<member name="reserved_queries" type="int" setter="set_reserved_queries" getter="get_reserved_queries" default="32768">
			As [member reserved_agents], for the queries of one step. It also reserves four hits for each.
		</member>
		<member name="solver" type="int" setter="set_solver" getter="get_solver" enum="JostleCrowd.Solver" default="1">
			How contacts are solved.
		</member>
		<member name="substeps" type="int" setter="set_substeps" getter="get_substeps" default="0">
			The substeps of each step. More make a jam firmer. 0 takes enough to keep each to 1/240 s.
		</member>
	</members>
	<signals>
		<signal name="area_entered">
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="area" type="Area3D" />
			<description>
				Agents have entered an area in the group [code]jostle_sensor[/code], or the area has just appeared around them. It finds those whose [member JostleProfile.collision_mask] has the area's layer. Each of its shapes reports by itself. It is not emitted for one that is spawned or teleported into the area.
			</description>
		</signal>
		<signal name="area_exited">
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="area" type="Area3D" />
			<description>
				Agents have left an area. See [signal area_entered]. It is not emitted for one that is despawned or teleported.
			</description>
		</signal>
		<signal name="arrived">
			<param index="0" name="ids" type="PackedInt64Array" />
			<description>
				These agents have stopped at their target, or as near as they can get. One that is pushed away returns, and is reported again.
			</description>
		</signal>
		<signal name="blasted">
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="strengths" type="PackedFloat32Array" />
			<param index="2" name="blast" type="JostleBlast" />
			<description>
				One call of [method add_blasts] has hit these agents. Each strength is what the falloff left, up to 1. An agent is listed once for each blast that hit it.
			</description>
		</signal>
		<signal name="collided">
			<param index="0" name="ids" type="PackedInt64Array" />
			<param index="1" name="other_ids" type="PackedInt64Array" />
			<param index="2" name="impulses" type="PackedFloat32Array" />
			<param index="3" name="points" type="PackedVector3Array" />
			<description>
				The contacts of the agents that have [member JostleProfile.contact_monitor], with other agents and with bodies. A pair is listed once in a step.
			</description>
		</signal>
		<signal name="failed">
			<param index="0" name="message" type="String" />
			<description>
				A step could not be solved, for example because no daemon answers. The agents are as they were, and the crowd stops until [method restart] is called or a property of the solver is set.
			</description>
		</signal>
		<signal name="route_failed">
			<param index="0" name="ids" type="PackedInt64Array" />
			<description>
				These agents cannot reach their target, and go as near as they can.
			</description>
		</signal>
		<signal name="stepped">
			<description>
				A step has ended. It is the last of the signals of that step.
			</description>
		</signal>
	</signals>
	<constants>
		<constant name="BACKEND_PROJECT_SETTING" value="0" enum="Backend">
			In process, unless the project setting [code]jostle/solver/use_daemon[/code] is on.
		</constant>
		<constant name="BACKEND_IN_PROCESS" value="1" enum="Backend">
			On threads of the game's process.
		</constant>
		<constant name="BACKEND_DAEMON" value="2" enum="Backend">
			In the daemon, [code]jostled[/code], which runs only on Linux.
		</constant>
		<constant name="SOLVER_PBD" value="1" enum="Solver">
			Position-based dynamics.
		</constant>
		<constant name="SOLVER_AVBD" value="2" enum="Solver">
			Augmented vertex block descent. It costs more, and is stiller where heavy agents press on light ones.
		</constant>
		<constant name="STATE_GROUNDED" value="1" enum="State" is_bitfield="true">
			It stands on something.
		</constant>
		<constant name="STATE_ON_STEEP" value="2" enum="State" is_bitfield="true">
			It slides on ground that is steeper than its profile allows.
		</constant>
		<constant name="STATE_TOUCHED_AGENT" value="4" enum="State" is_bitfield="true">
			It touched another agent.
		</constant>
		<constant name="STATE_TOUCHED_WALL" value="8" enum="State" is_bitfield="true">
			It touched a wall.
		</constant>
		<constant name="STATE_CRUSHED" value="16" enum="State" is_bitfield="true">
			Bodies squeeze it, and it cannot escape.
		</constant>
		<constant name="STATE_OVERCROWDED" value="32" enum="State" is_bitfield="true">
			It had so many neighbours that some contacts were skipped.
		</constant>
		<constant name="STATE_REJECTED" value="64" enum="State" is_bitfield="true">
			It was left out of the step, because a value was out of range. An error says which.
		</constant>
		<constant name="STATE_ARRIVED" value="128" enum="State" is_bitfield="true">
			It has stopped at its target.
		</constant>
		<constant name="STATE_NO_ROUTE" value="256" enum="State" is_bitfield="true">
			It cannot reach its target.
		</constant>
	</constants>
</class>
