<?xml version="1.0" encoding="UTF-8" ?>
<class name="JostleAnswers" inherits="RefCounted">
	<brief_description>
		The hits of a batch of queries.
	</brief_description>
	<description>
		[method JostleCrowd.query_at] and [method JostleCrowd.query_from] return it empty, and the crowd's next step fills it in.
		The hits of all the queries are in one list, by query and then by distance. [method get_ids], [method get_askers], [method get_points], [method get_normals] and [method get_distances] have an item for each hit, so they can be passed straight back to the crowd. The other arrays have one for each query.
	</description>
	<tutorials>
	</tutorials>
	<methods>
		<method name="get_askers" qualifiers="const">
			<return type="PackedInt64Array" />
			<description>
				Returns who asked for each hit: the id of an agent, or the index of a position.
			</description>
		</method>
		<method name="get_counts" qualifiers="const">
			<return type="PackedInt32Array" />
			<description>
				Returns how many hits each query has.
			</description>
		</method>
		<method name="get_distances" qualifiers="const">
			<return type="PackedFloat32Array" />
			<description>
				Returns how far each hit is from where its query was asked.
			</description>
		</method>
		<method name="get_flags" qualifiers="const">
			<return type="PackedInt32Array" />
			<description>
				Returns each query's [enum Flags].
			</description>
		</method>
		<method name="get_ids" qualifiers="const">
			<return type="PackedInt64Array" />
			<description>
				Returns what each hit is. An agent is positive, and a body is negative; see [method JostleCrowd.get_collider].
			</description>
		</method>
		<method name="get_normals" qualifiers="const">
			<return type="PackedVector3Array" />
			<description>
				Returns the surface normal at each hit.
			</description>
		</method>
		<method name="get_points" qualifiers="const">
			<return type="PackedVector3Array" />
			<description>
				Returns the nearest point of each hit, or where a sweep met it.
			</description>
		</method>
		<method name="get_starts" qualifiers="const">
			<return type="PackedInt32Array" />
			<description>
				Returns the index of each query's first hit.
			</description>
		</method>
		<method name="is_answered" qualifiers="const">
			<return type="bool" />
			<description>
				Returns whether a step has filled it in. The other methods need that.
			</description>
		</method>
	</methods>
	<signals>
		<signal name="answered">
			<description>
				A step has filled it in.
			</description>
		</signal>
	</signals>
	<constants>
		<constant name="FLAG_TRUNCATED" value="1" enum="Flags" is_bitfield="true">
			Some hits did not fit in [member JostleQuery.max_hits], or the search reached its limit.
		</constant>
		<constant name="FLAG_REJECTED" value="2" enum="Flags" is_bitfield="true">
			The id that asked names no agent.
		</constant>
		<constant name="FLAG_NO_ROUTE" value="4" enum="Flags" is_bitfield="true">
			A path query found no route.
		</constant>
	</constants>
</class>
