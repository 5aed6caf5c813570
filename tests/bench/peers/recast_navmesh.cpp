/* Runs Recast's pipeline on each tile: voxels, regions, contours, polygons and their heights. */
#include "tests/bench/peers/recast_navmesh.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <recastnavigation/DetourCommon.h>
#include <recastnavigation/DetourNavMeshBuilder.h>
#include <recastnavigation/Recast.h>

/* These are the defaults of Recast's demo. */
enum {
    MIN_REGION_CELLS = 8 * 8,
    MERGE_REGION_CELLS = 20 * 20,
    DETAIL_SAMPLE_CELLS = 6,
    BORDER_MARGIN_CELLS = 3
};
static const float MAX_EDGE_M = 12.0f, MAX_CONTOUR_ERROR_CELLS = 1.3f;

/* A polygon reference has this many bits for the tile and the polygon together. */
enum { REFERENCE_BITS = 22, MAX_TILE_BITS = 14 };

template <typename T> using owned = std::unique_ptr<T, void (*)(T *)>;

struct level {
    const detour_setup &setup;
    const std::vector<float> &corners;
    std::vector<unsigned char> areas; /* for each triangle */
    rcContext context{false};
};

/* The tolerance keeps a length that is a whole number of cells from being rounded the wrong way. */
static int cells_covering(float length, float cell) {
    return static_cast<int>(std::ceil(length / cell - 1e-3f));
}
static int cells_within(float length, float cell) { return static_cast<int>(length / cell + 1e-3f); }

static rcConfig tile_config(const detour_setup &setup, const float min[3], const float max[3], int column,
                            int row) {
    rcConfig config = {};
    config.cs = setup.cell_size;
    config.ch = setup.cell_height;
    config.walkableHeight = cells_covering(setup.height, config.ch);
    config.walkableClimb = cells_within(setup.step_height, config.ch);
    config.walkableRadius = cells_covering(setup.radius, config.cs);
    config.borderSize = config.walkableRadius + BORDER_MARGIN_CELLS;
    config.width = config.height = NAVMESH_TILE_CELLS + 2 * config.borderSize;
    config.bmin[0] = min[0] + static_cast<float>(column * NAVMESH_TILE_CELLS - config.borderSize) * config.cs;
    config.bmin[2] = min[2] + static_cast<float>(row * NAVMESH_TILE_CELLS - config.borderSize) * config.cs;
    config.bmax[0] = config.bmin[0] + static_cast<float>(config.width) * config.cs;
    config.bmax[2] = config.bmin[2] + static_cast<float>(config.height) * config.cs;
    config.bmin[1] = min[1];
    config.bmax[1] = max[1] + setup.height;
    return config;
}

static bool find_walkable_cells(level &level, const rcConfig &config, rcCompactHeightfield &cells) {
    rcContext *context = &level.context;
    const owned<rcHeightfield> voxels(rcAllocHeightfield(), rcFreeHeightField);
    if (!voxels ||
        !rcCreateHeightfield(context, *voxels, config.width, config.height, config.bmin, config.bmax,
                             config.cs, config.ch) ||
        !rcRasterizeTriangles(context, level.corners.data(), level.areas.data(),
                              static_cast<int>(level.areas.size()), *voxels, config.walkableClimb))
        return false;
    rcFilterLowHangingWalkableObstacles(context, config.walkableClimb, *voxels);
    if (!level.setup.ends_at_walls)
        rcFilterLedgeSpans(context, config.walkableHeight, config.walkableClimb, *voxels);
    rcFilterWalkableLowHeightSpans(context, config.walkableHeight, *voxels);
    return rcBuildCompactHeightfield(context, config.walkableHeight, config.walkableClimb, *voxels, cells) &&
           rcErodeWalkableArea(context, config.walkableRadius, cells);
}

/* Leaves the meshes empty if the tile has no walkable ground. */
static bool build_polygons(level &level, const rcConfig &config, rcPolyMesh &mesh, rcPolyMeshDetail &detail) {
    rcContext *context = &level.context;
    const owned<rcCompactHeightfield> cells(rcAllocCompactHeightfield(), rcFreeCompactHeightfield);
    const owned<rcContourSet> contours(rcAllocContourSet(), rcFreeContourSet);
    if (!cells || !contours || !find_walkable_cells(level, config, *cells) ||
        !rcBuildDistanceField(context, *cells) ||
        !rcBuildRegions(context, *cells, config.borderSize, MIN_REGION_CELLS, MERGE_REGION_CELLS) ||
        !rcBuildContours(context, *cells, MAX_CONTOUR_ERROR_CELLS, cells_within(MAX_EDGE_M, config.cs),
                         *contours))
        return false;
    return contours->nconts == 0 ||
           (rcBuildPolyMesh(context, *contours, DT_VERTS_PER_POLYGON, mesh) &&
            rcBuildPolyMeshDetail(context, mesh, *cells, DETAIL_SAMPLE_CELLS * config.cs, config.ch, detail));
}

static dtNavMeshCreateParams tile_parameters(const detour_setup &setup, const rcPolyMesh &mesh,
                                             const rcPolyMeshDetail &detail) {
    dtNavMeshCreateParams parameters = {};
    parameters.verts = mesh.verts;
    parameters.vertCount = mesh.nverts;
    parameters.polys = mesh.polys;
    parameters.polyAreas = mesh.areas;
    parameters.polyFlags = mesh.flags;
    parameters.polyCount = mesh.npolys;
    parameters.nvp = mesh.nvp;
    parameters.detailMeshes = detail.meshes;
    parameters.detailVerts = detail.verts;
    parameters.detailVertsCount = detail.nverts;
    parameters.detailTris = detail.tris;
    parameters.detailTriCount = detail.ntris;
    parameters.walkableHeight = setup.height;
    parameters.walkableRadius = setup.radius;
    parameters.walkableClimb = setup.step_height;
    rcVcopy(parameters.bmin, mesh.bmin);
    rcVcopy(parameters.bmax, mesh.bmax);
    parameters.cs = mesh.cs;
    parameters.ch = mesh.ch;
    parameters.buildBvTree = true;
    return parameters;
}

static bool add_tile(level &level, const rcConfig &config, int column, int row, dtNavMesh &navmesh,
                     uint32_t &polygon_count) {
    const owned<rcPolyMesh> mesh(rcAllocPolyMesh(), rcFreePolyMesh);
    const owned<rcPolyMeshDetail> detail(rcAllocPolyMeshDetail(), rcFreePolyMeshDetail);
    if (!mesh || !detail || !build_polygons(level, config, *mesh, *detail)) return false;
    if (mesh->npolys == 0) return true;
    if (mesh->npolys > navmesh.getParams()->maxPolys) return false;
    polygon_count += static_cast<uint32_t>(mesh->npolys);

    /* Detour's default filter passes only polygons that have a flag. */
    std::fill_n(mesh->flags, mesh->npolys, 1);
    dtNavMeshCreateParams parameters = tile_parameters(level.setup, *mesh, *detail);
    parameters.tileX = column;
    parameters.tileY = row;
    unsigned char *data;
    int size;
    return dtCreateNavMeshData(&parameters, &data, &size) &&
           dtStatusSucceed(navmesh.addTile(data, size, DT_TILE_FREE_DATA, 0, nullptr));
}

static void mark_walkable_triangles(level &level) {
    const int count = static_cast<int>(level.areas.size());
    std::vector<int> indices(3 * level.areas.size());
    std::iota(indices.begin(), indices.end(), 0);
    rcMarkWalkableTriangles(&level.context, level.setup.max_slope * 180.0f / RC_PI, level.corners.data(),
                            3 * count, indices.data(), count, level.areas.data());
}

static bool init_navmesh(dtNavMesh &navmesh, const float origin[3], float tile_width, double tile_count) {
    if (tile_count > 1 << MAX_TILE_BITS) return false;
    const unsigned tile_bits = dtIlog2(dtNextPow2(static_cast<unsigned>(tile_count)));
    const dtNavMeshParams parameters = {{origin[0], origin[1], origin[2]},
                                        tile_width,
                                        tile_width,
                                        1 << tile_bits,
                                        1 << (REFERENCE_BITS - tile_bits)};
    return dtStatusSucceed(navmesh.init(&parameters));
}

bool navmesh_build(const detour_setup &setup, const std::vector<float> &corners, dtNavMesh &navmesh,
                   uint32_t &polygon_count) {
    level level = {setup, corners, std::vector<unsigned char>(setup.triangle_count)};
    mark_walkable_triangles(level);
    float min[3], max[3];
    rcCalcBounds(corners.data(), static_cast<int>(corners.size() / 3), min, max);

    /* The grid is aligned with the origin, so that the walls of a grid map lie between its cells. */
    for (const int axis : {0, 2}) min[axis] = std::floor(min[axis]);
    const float tile_width = NAVMESH_TILE_CELLS * setup.cell_size;
    const int columns = cells_within(max[0] - min[0], tile_width) + 1,
              rows = cells_within(max[2] - min[2], tile_width) + 1;
    if (!init_navmesh(navmesh, min, tile_width, static_cast<double>(columns) * rows)) return false;
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            if (!add_tile(level, tile_config(setup, min, max, column, row), column, row, navmesh,
                          polygon_count))
                return false;
    return true;
}
