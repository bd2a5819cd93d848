<?xml version="1.0" encoding="UTF-8"?>
<!-- Sideband's schema for the raw bit streams of OCP's GPU and Accelerator Management Interfaces, which gives none. -->
<edmx:Edmx xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx" Version="4.0">
  <edmx:Reference Uri="http://docs.oasis-open.org/odata/odata/v4.0/errata03/csd01/complete/vocabularies/Org.OData.Core.V1.xml">
    <edmx:Include Namespace="Org.OData.Core.V1" Alias="OData"/>
  </edmx:Reference>
  <edmx:Reference Uri="http://redfish.dmtf.org/schemas/v1/RedfishExtensions_v1.xml">
    <edmx:Include Namespace="RedfishExtensions.v1_0_0" Alias="Redfish"/>
    <edmx:Include Namespace="Validation.v1_0_0" Alias="Validation"/>
  </edmx:Reference>
  <edmx:Reference Uri="http://redfish.dmtf.org/schemas/v1/Resource_v1.xml">
    <edmx:Include Namespace="Resource"/>
  </edmx:Reference>
  <edmx:Reference Uri="http://redfish.dmtf.org/schemas/v1/ComponentIntegrity_v1.xml">
    <edmx:Include Namespace="ComponentIntegrity.v1_0_0"/>
  </edmx:Reference>
  <edmx:DataServices>
    <Schema xmlns="http://docs.oasis-open.org/odata/ns/edm" Namespace="OCPGPUMgmtWG">
      <Annotation Term="Redfish.OwningEntity" String="Sideband"/>
      <Action Name="SPDMGetRawBitStream" IsBound="true">
        <Annotation Term="OData.Description" String="Gets signed measurements, as raw bit streams where the device gives them."/>
        <Parameter Name="ComponentIntegrity" Type="ComponentIntegrity.v1_0_0.OemActions"/>
        <Parameter Name="Nonce" Type="Edm.String">
          <Annotation Term="OData.Description" String="32 bytes for the device to sign, in hex.  Random by default."/>
          <Annotation Term="Validation.Pattern" String="^[0-9a-fA-F]{64}$"/>
        </Parameter>
        <Parameter Name="SlotId" Type="Edm.Int64">
          <Annotation Term="OData.Description" String="The certificate slot whose key signs.  0 by default."/>
        </Parameter>
        <Parameter Name="MeasurementIndices" Type="Collection(Edm.Int64)">
          <Annotation Term="OData.Description" String="The measurements to sign.  255 alone, the default, is all of them."/>
        </Parameter>
        <ReturnType Type="OCPGPUMgmtWG.v1_0_0.SPDMGetRawBitStreamResponse" Nullable="false"/>
      </Action>
    </Schema>
    <Schema xmlns="http://docs.oasis-open.org/odata/ns/edm" Namespace="OCPGPUMgmtWG.v1_0_0">
      <Annotation Term="Redfish.OwningEntity" String="Sideband"/>
      <ComplexType Name="SPDMGetRawBitStreamResponse" BaseType="ComponentIntegrity.v1_0_0.SPDMGetSignedMeasurementsResponse">
        <Annotation Term="OData.AdditionalProperties" Bool="false"/>
        <Annotation Term="OData.Description" String="The signed transcript, and the measurements in it."/>
        <Property Name="Measurements" Type="Collection(ComponentIntegrity.v1_0_0.SPDMsingleMeasurement)" Nullable="false">
          <Annotation Term="OData.Permissions" EnumMember="OData.Permission/Read"/>
          <Annotation Term="OData.Description" String="The measurements in the transcript.  Empty if its signature does not hold."/>
        </Property>
      </ComplexType>
      <ComplexType Name="Measurement" BaseType="Resource.OemObject">
        <Annotation Term="OData.AdditionalProperties" Bool="false"/>
        <Annotation Term="OData.Description" String="Marks a measurement that is no digest."/>
        <Property Name="OCPMeasurementType" Type="OCPGPUMgmtWG.v1_0_0.OCPMeasurementType" Nullable="false">
          <Annotation Term="OData.Permissions" EnumMember="OData.Permission/Read"/>
          <Annotation Term="OData.Description" String="What the measurement's Base64 text holds."/>
        </Property>
      </ComplexType>
      <EnumType Name="OCPMeasurementType">
        <Member Name="RawBitStream">
          <Annotation Term="OData.Description" String="The measured bytes themselves."/>
        </Member>
      </EnumType>
    </Schema>
  </edmx:DataServices>
</edmx:Edmx>
