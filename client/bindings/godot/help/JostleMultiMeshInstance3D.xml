<?xml version="1.0" encoding="UTF-8" ?>
<class name="JostleMultiMeshInstance3D" inherits="MultiMeshInstance3D">
	<brief_description>
		Draws a crowd's agents as the instances of a [MultiMesh].
	</brief_description>
	<description>
		Make it a child of a [JostleCrowd], and give [member MultiMeshInstance3D.multimesh] a mesh. In each frame it writes every agent's position and facing, interpolated between physics ticks. Use one node for each kind of model, with [member profile] or [member team].
		While the game runs, it draws in global coordinates into a copy of the [MultiMesh], whose count and format it sets. It does nothing while it is hidden.
	</description>
	<tutorials>
	</tutorials>
	<methods>
		<method name="get_warnings" qualifiers="const">
			<return type="PackedStringArray" />
			<description>
				Returns the configuration warnings that the editor would show.
			</description>
		</method>
	</methods>
	<members>
		<member name="crowd_path" type="NodePath" setter="set_crowd_path" getter="get_crowd_path" default="NodePath(&quot;..&quot;)">
			The crowd to draw.
		</member>
		<member name="interpolate" type="bool" setter="set_interpolate" getter="get_interpolate" default="true">
			Draws between the last two steps, which is smooth and up to one tick late. Otherwise it draws the last step.
		</member>
		<member name="mesh_transform" type="Transform3D" setter="set_mesh_transform" getter="get_mesh_transform" default="Transform3D(1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0)">
			Places the mesh relative to an agent's feet. Raise a [CapsuleMesh] by half of its height.
		</member>
		<member name="profile" type="JostleProfile" setter="set_profile" getter="get_profile" default="null">
			Draws only the agents that have this profile. [code]null[/code] means any.
		</member>
		<member name="team" type="int" setter="set_team" getter="get_team" default="-1">
			Draws only the agents of this team. [code]-1[/code] means any.
		</member>
		<member name="use_model_front" type="bool" setter="set_use_model_front" getter="get_use_model_front" default="false">
			The front of the mesh is +z, as in imported glTF models. Otherwise it is -z.
		</member>
	</members>
</class>
